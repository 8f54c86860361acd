"""Dataclasses of arrays in one .npz file, without pickle."""

import json
import zipfile
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kgc_store.errors import StateError
from kgc_store.files import replacing

FORMAT = 1


def write(path: Path, content: dict[str, Any]) -> None:
    """Replace the file atomically. Its entry "index" is JSON, which refers to the other entries by name."""
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = value
            return {"@array": name}
        if is_dataclass(value):
            return {"@class": type(value).__name__, **{one.name: getattr(value, one.name) for one in fields(value)}}
        return value.item() if isinstance(value, np.generic) else str(value)

    index = json.dumps({"format": FORMAT, "content": content}, default=encode)
    with replacing(path) as file:
        np.savez(file, index=np.frombuffer(index.encode(), np.uint8), **arrays)


def read(path: Path, classes: Iterable[type]) -> dict[str, Any]:
    """What `write` wrote. Only `classes` are ever made."""
    known = {kind.__name__: kind for kind in classes}
    try:
        with np.load(path, allow_pickle=False) as arrays:

            def decode(value: dict[str, Any]) -> Any:
                if "@array" in value:
                    return arrays[value["@array"]]
                return known[value.pop("@class")](**value) if "@class" in value else value

            index = arrays["index"].tobytes()
            if (version := json.loads(index)["format"]) > FORMAT:
                raise StateError(
                    f"{path} has format {version}, newer than this kgc-store's {FORMAT}; upgrade kgc-store"
                )
            content: dict[str, Any] = json.loads(index, object_hook=decode)["content"]
            return content
    except FileNotFoundError:
        raise StateError(f"there is no saved model at {path}; run `kgc sync` first") from None
    except (OSError, ValueError, KeyError, TypeError, EOFError, NotImplementedError, zipfile.BadZipFile) as error:
        raise StateError(f"{path} is damaged or is not a saved model; train again to replace it") from error
