"""Reading our own records back from a store, evidence included."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

from kgc_store.publish.publication import Record, Triple, timestamp
from kgc_store.publish.records import RUN
from kgc_store.store import Store, query_text
from kgc_store.store.texts import Fragment, iri
from kgc_store.vocabulary import KGC, RDF, RDFS

T = TypeVar("T")
Properties = dict[str, list[str]]
"""The values of one subject. Properties in the kgc namespace go by their local name."""

_BATCH = 500


class CitedRule(NamedTuple):
    """A rule as docs/output.md describes it."""

    text: str
    steps: tuple[tuple[str, bool], ...]
    """Each predicate, and whether it is followed backwards."""
    support: int
    confidence: float
    anchor: str = "subject"
    body_constant: str | None = None


def batches(items: Iterable[T], size: int = _BATCH) -> Iterator[Sequence[T]]:
    items = list(items)
    return (items[start : start + size] for start in range(0, len(items), size))


def read_described(store: Store, graph: str, things: Iterable[str] | None = None) -> dict[str, Properties]:
    """What the graph says about these things, or about all."""
    if things is None:
        texts = [query_text("review/graph", graph=graph)]
    else:
        texts = [query_text("review/about", graph=graph, things=batch) for batch in batches(things)]
    found: dict[str, Properties] = defaultdict(dict)
    for text in texts:
        for s, p, o in store.select(text):
            found[s.value].setdefault(p.value.removeprefix(KGC), []).append(o.value)
    return dict(found)


def published_runs(store: Store) -> dict[str, str]:
    """For each graph of predictions in the store, the id of the run that filled it."""
    return {graph.value: run.value.removeprefix(RUN) for graph, run in store.select(query_text("review/published"))}


def stated(store: Store, graph: str, triples: Collection[Triple]) -> set[Triple]:
    """Those of the triples that the graph holds."""
    found: set[Triple] = set()
    for batch in batches(triples if triples and store.holds(graph) else ()):
        rows = Fragment("\n".join(f"({iri(s)} {iri(p)} {iri(o)})" for s, p, o in batch))
        answer = store.select(query_text("review/stated", graph=graph, triples=rows))
        found.update((s.value, p.value, o.value) for s, p, o in answer)
    return found


def time_of(text: str) -> str:
    """Each store spells a time its own way."""
    return timestamp(datetime.fromisoformat(text))


def read_predictions(store: Store, graph: str, things: Iterable[str] | None = None) -> dict[str, Record]:
    """The records with these IRIs, or all, by IRI."""
    records = {}
    for node, said in read_described(store, graph, things).items():
        if KGC + "Prediction" in said.get(RDF + "type", ()):
            confidence = float(said["confidence"][0]) if "confidence" in said else None
            s, p, o = (said[RDF + end][0] for end in ("subject", "predicate", "object"))
            domain, range_ = (f"{KGC}Outside{side}" in said["schemaCheck"] for side in ("Domain", "Range"))
            score, seen, rules = float(said["score"][0]), time_of(said["firstSeen"][0]), sorted(said.get("rule", ()))
            records[node] = Record(s, p, o, score, confidence, seen, confidence, domain, range_, tuple(rules))
    return records


def read_rules(store: Store, graph: str, things: Iterable[str]) -> dict[str, CitedRule]:
    """The rules with these IRIs, surest first."""
    described = read_described(store, graph, things)
    steps = read_described(store, graph, (step for said in described.values() for step in said["step"]))
    rules = {}
    for node, said in described.items():
        path = sorted((steps[step] for step in said["step"]), key=lambda step: int(step["position"][0]))
        rules[node] = CitedRule(
            said[RDFS + "label"][0],
            tuple(((step.get("forward") or step["backward"])[0], "backward" in step) for step in path),
            int(said["support"][0]),
            float(said["ruleConfidence"][0]),
            said.get("anchor", ["subject"])[0].removeprefix(RDF),
            said["bodyConstant"][0] if "bodyConstant" in said else None,
        )
    return dict(sorted(rules.items(), key=lambda item: (-item[1].confidence, item[0])))
