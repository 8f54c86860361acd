"""`python -m kgc_store` is `kgc`."""

from kgc_store.cli import main

main()
