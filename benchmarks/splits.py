"""A data folder has one subfolder for each graph, with train, valid, test and schema as .nt.gz files."""

from pathlib import Path

from kgc_store.arrays import Ints
from kgc_store.graph import Knowledge, build_graph, build_splits
from kgc_store.store import read_file_links

PARTS = ("train", "valid", "test", "schema")


def splits(folder: Path) -> tuple[Knowledge, Ints, Ints]:
    return build_splits(*(read_file_links([folder / f"{part}.nt.gz"]) for part in PARTS))


def whole(folder: Path) -> Knowledge:
    return build_graph(read_file_links([folder / f"{part}.nt.gz" for part in PARTS]))


def row(*cells: object) -> None:
    """One line of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))
