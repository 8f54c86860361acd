"""Replacing a file so that a crash or a full disk leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from kgc_store.errors import InputError, StateError

PARTIAL = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` once it is complete and on disk."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write")
    partial = path.with_name(f"{path.name}.{os.getpid()}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        cause = error.strerror or error
        raise StateError(f"cannot write {path}: {cause}; nothing was lost, so mend that and run again") from error
    finally:
        if partial.exists():
            partial.unlink()
