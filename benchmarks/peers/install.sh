#!/bin/sh
# Build the environment in which benchmarks/speed.py runs the peers: install.sh FOLDER
# Keep FOLDER outside the checkout. The peers are no dependency of this project.
set -eu
folder=${1:?usage: install.sh FOLDER}
"${PYTHON:-python3}" -m venv "$folder"
"$folder/bin/pip" install --quiet --requirement "$(dirname "$0")/requirements.txt"
