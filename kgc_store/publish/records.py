"""A publication as N-Triples, in the vocabulary of docs/output.md.

Lines are formatted directly: a term object for each of a million triples would take longer than uploading them.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from pyoxigraph import Literal

from kgc_store.publish.output import Graphs, digest
from kgc_store.publish.publication import Publication, Record, Run, Triple
from kgc_store.vocabulary import KGC, RDF, RDFS

if TYPE_CHECKING:
    from kgc_store.model import Rule

PROV, XSD = "http://www.w3.org/ns/prov#", "http://www.w3.org/2001/XMLSchema#"
RUN = KGC + "run:"
TYPE = RDF + "type"
MOST_CONFIDENT = 0.999999999

_SCHEMA_CHECKS = {
    (False, False): ("Conforms",),
    (True, False): ("OutsideDomain",),
    (False, True): ("OutsideRange",),
    (True, True): ("OutsideDomain", "OutsideRange"),
}


def prediction_iri(triple: Triple) -> str:
    return f"{KGC}prediction:{digest(' '.join(triple))}"


def iri(name: str | None) -> str | None:
    return None if name is None else f"<{name}>"


def literal(value: object) -> str | None:
    match value:
        case None:
            return None
        case bool():
            return f'"{str(value).lower()}"^^<{XSD}boolean>'
        case int():
            return f'"{value}"^^<{XSD}integer>'
        case float():
            return f'"{value:.9f}"^^<{XSD}decimal>'
    return str(Literal(str(value)))


def date_time(text: str | None) -> str | None:
    return None if text is None else f'"{text}"^^<{XSD}dateTime>'


def describe(subject: str, pairs: Iterable[tuple[str, str | None]]) -> str:
    """The lines about one subject. A property without a colon is in the kgc namespace; None is left out."""
    return "".join(
        f"<{subject}> <{name if ':' in name else KGC + name}> {value} .\n"
        for name, value in dict.fromkeys(pairs)
        if value is not None
    )


def plain_triples(triples: Iterable[Triple]) -> bytes:
    return "".join(f"<{s}> <{p}> <{o}> .\n" for s, p, o in triples).encode()


def predictions_graph(publication: Publication, graphs: Graphs) -> bytes:
    """The records, their rules, λ and the run."""
    run = RUN + publication.run.id
    cited = {rule for record in publication.records for rule in record.rules}
    parts = [record_triples(record, run) for record in publication.records]
    parts += [text for rule, text in publication.rules.items() if rule in cited]
    parts += [
        describe(predicate, [("domainWeight", literal(domain)), ("rangeWeight", literal(range_))])
        for predicate, (domain, range_) in publication.weights.items()
    ]
    parts += _run(publication.run)
    written = graphs.written_with(publication.run.settings)[1:]
    parts.append(
        describe(run, [(f"{role}Graph", iri(name)) for role, name in graphs._asdict().items() if name in written])
    )
    parts.append(describe(graphs.predictions, [(PROV + "wasGeneratedBy", iri(run))]))
    return "".join(parts).encode()


def history_graph(publication: Publication, runs: Sequence[Run]) -> bytes:
    """The `runs`, and what the publication's own run changed."""
    run = RUN + publication.run.id
    parts = [part for each in runs for part in _run(each)]
    for fate in ("withdrawn", "confirmed"):
        for record in publication.gone.get(fate, ()):
            pairs = [
                (TYPE, iri(KGC + fate.title())),
                ("inRun", iri(run)),
                ("lastConfidence", literal(record.confidence)),
            ]
            pairs += zip(("subject", "predicate", "object"), map(iri, record.triple), strict=True)
            parts.append(describe(f"{run}:{digest(' '.join(record.triple))}", pairs))
    for band in publication.run.track_record:
        pairs = [(TYPE, iri(KGC + "Band")), ("inRun", iri(run))]
        pairs += [(name if name in ("from", "to") else f"{name}Count", literal(n)) for name, n in band.items()]
        parts.append(describe(f"{run}:band:{round(10 * band['from'])}", pairs))
    return "".join(parts).encode()


def rule_triples(rule: "Rule", name: Callable[[str], str]) -> tuple[str, str]:
    """A rule's IRI, which does not depend on its statistics, and its lines. `name` shortens the IRIs in its label."""
    steps = [(str(predicate), bool(inverse)) for predicate, inverse in rule.steps]
    constants = [] if rule.body_constant is None else [rule.anchor, str(rule.head_constant), str(rule.body_constant)]
    node = f"{KGC}rule:{digest(repr([str(rule.head), steps, constants]))}"
    pairs = [
        (TYPE, iri(KGC + "Rule")),
        (RDFS + "label", literal(rule.text(name))),
        ("head", iri(rule.head)),
        ("support", literal(int(rule.support))),
        ("ruleConfidence", literal(float(rule.confidence))),
        ("anchor", iri(RDF + rule.anchor) if constants else None),
        ("headConstant", iri(rule.head_constant)),
        ("bodyConstant", iri(rule.body_constant)),
        *(("step", iri(f"{node}:{position}")) for position in range(1, len(steps) + 1)),
    ]
    return node, describe(node, pairs) + "".join(
        describe(f"{node}:{at}", [("position", literal(at)), ("backward" if inverse else "forward", iri(predicate))])
        for at, (predicate, inverse) in enumerate(steps, 1)
    )


def record_triples(record: Record, run: str) -> str:
    node = f"<{prediction_iri(record.triple)}>"
    text = (
        f"{node} <{TYPE}> <{KGC}Prediction> .\n"
        f"{node} <{TYPE}> <{RDF}Statement> .\n"
        f"{node} <{RDF}subject> <{record.subject}> .\n"
        f"{node} <{RDF}predicate> <{record.predicate}> .\n"
        f"{node} <{RDF}object> <{record.object}> .\n"
        f'{node} <{KGC}score> "{record.score:.6f}"^^<{XSD}decimal> .\n'
        f'{node} <{KGC}firstSeen> "{record.first_seen}"^^<{XSD}dateTime> .\n'
        f"{node} <{PROV}wasGeneratedBy> <{run}> .\n"
    )
    if record.confidence is not None:
        text += f'{node} <{KGC}confidence> "{min(record.confidence, MOST_CONFIDENT):.9f}"^^<{XSD}decimal> .\n'
    for check in _SCHEMA_CHECKS[record.outside_domain, record.outside_range]:
        text += f"{node} <{KGC}schemaCheck> <{KGC}{check}> .\n"
    for rule in record.rules:
        text += f"{node} <{KGC}rule> <{rule}> .\n"
    return text


def _run(run: Run) -> Iterator[str]:
    node = RUN + run.id
    values: dict[str, Any] = {name: getattr(run, name) for name in ("version", "status", "reason", "facts", "types")}
    values |= {"written": run.written, "deduction_count": run.deductions, **run.learned}
    values |= {f"{fate}_count": n for fate, n in run.changes.items()}
    yield describe(
        node,
        [
            (TYPE, iri(KGC + "Run")),
            (TYPE, iri(PROV + "Activity")),
            (PROV + "startedAtTime", date_time(run.started)),
            (PROV + "endedAtTime", date_time(run.ended)),
            (PROV + "wasAssociatedWith", iri(f"{KGC}software:{run.version}")),
            (PROV + "wasInformedBy", iri(run.previous and RUN + run.previous)),
            ("restores", iri(run.restores and RUN + run.restores)),
            ("json", literal(json.dumps(vars(run)))),
            *((PROV + "used", iri(graph)) for graph in run.source_graphs),
            *((_camel_case(name), literal(value)) for name, value in values.items()),
            *(("setting", iri(f"{node}:{key}")) for key in run.settings),
        ],
    )
    for key, value in run.settings.items():
        each = value if isinstance(value, list) else [value]
        yield describe(f"{node}:{key}", [("name", literal(key)), *(("value", literal(item)) for item in each)])


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))
