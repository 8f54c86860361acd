"""A job: a store, and every setting of its nightly run."""

from kgc_store.settings import Learning, Selection, Settings

GROUPS: dict[str, type[Settings]] = {"learning": Learning, "selection": Selection}
