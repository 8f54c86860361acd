"""IRIs as people type and read them."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from kgc_store.errors import InputError
from kgc_store.vocabulary import RDF, SCHEMA_ORG


def local_name(iri: str) -> str:
    return iri.rstrip("/#").rpartition("/")[2].rpartition("#")[2].rpartition(":")[2]


@dataclass(frozen=True)
class Names:
    prefixes: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)

    def expand(self, name: str) -> str:
        """The IRI for `<iri>`, `prefix:local` or `a`. Anything else stays as it is."""
        name = name.strip()
        if name.startswith("<") and name.endswith(">"):
            return name[1:-1]
        prefix, colon, local = name.partition(":")
        if colon and prefix in self.prefixes and not local.startswith("//"):
            return self.prefixes[prefix] + local
        return RDF + "type" if name == "a" else name

    def resolve(self, name: str, known: Collection[str], what: str) -> str:
        """The one of the `known` IRIs that is meant. A bare local name will do if only one has it."""
        iri = self.expand(name)
        for spelling in (name, iri, iri.replace(*SCHEMA_ORG), iri.replace(*SCHEMA_ORG[::-1])):
            if spelling in known:
                return spelling
        namesakes = sorted(each for each in known if local_name(each) == local_name(iri))
        if len(namesakes) == 1 and iri == local_name(iri):
            return namesakes[0]
        by_local_name = {local_name(each).lower(): each for each in known}
        close = difflib.get_close_matches(local_name(iri).lower(), by_local_name, n=3)
        suggestions = namesakes[:3] or [by_local_name[each] for each in close]
        if suggestions:
            raise InputError(
                f"the store has no {what} {name!r}; did you mean {' or '.join(map(self.short, suggestions))}?"
            )
        raise InputError(f"the store has no {what} {name!r}; name one such as {self.short(min(known))}")

    def short(self, iri: str) -> str:
        """A prefixed name if a prefix fits, else the IRI."""
        iri = str(iri)
        fitting = [(len(base), prefix) for prefix, base in self.prefixes.items() if iri.startswith(base)]
        if not fitting:
            return iri
        length, prefix = max(fitting)
        return f"{prefix}:{iri[length:]}"

    def label(self, iri: str) -> str:
        return self.labels.get(str(iri)) or self.short(iri)

    def brief(self, iri: str) -> str:
        """A name for running text: prefixed, or else the IRI's last part."""
        short = self.short(iri)
        return local_name(short) if short == str(iri) else short
