from typing import TYPE_CHECKING, Annotated

import typer

from kgc_store.cli.display import note, print_json, print_table, say, show_progress
from kgc_store.cli.options import AsJson
from kgc_store.graph.reading import Reading
from kgc_store.job.definition import Job, Running
from kgc_store.job.signals import bounded_stop
from kgc_store.publish.output import Destination
from kgc_store.settings import Learning
from kgc_store.store.connection import Connection

if TYPE_CHECKING:
    from kgc_store.publish.findings import Findings


def audit(
    store: str,
    reading: Reading,
    learning: Learning,
    output: Destination,
    running: Running,
    connection: Connection,
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="Facts to list.")] = 100,
    write: Annotated[bool, typer.Option("--write", help="Keep the findings in the graph urn:kgc:audit.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the facts that look false, and the domains and ranges that the facts contradict. No fact is changed.

    Each fact is judged by a model that was trained without it.
    """
    from kgc_store.publish.findings import audit_graph
    from kgc_store.review.audit import audit_store

    job = Job(store, reading=reading, learning=learning, output=output, running=running, connection=connection)
    with bounded_stop(), show_progress() as progress:
        findings = audit_store(job, limit=limit, write=write, progress=progress)
    if as_json:
        print_json(findings.to_json())
    else:
        _show(job, findings)
    if write:
        note(f"Wrote the findings to <{audit_graph(output.graphs)}>.")


def _show(job: Job, findings: "Findings") -> None:
    from kgc_store.job.queries import labels_for

    terms = [term for fact in findings.facts for term in fact.triple]
    names = labels_for(job, terms + [entity for each in findings.axioms for entity in each.examples])
    if findings.no_facts:
        say(f"The facts were not audited: {findings.no_facts}.")
    else:
        rows = [(*map(names.label, triple), f"{plausibility:.2f}") for triple, plausibility in findings.facts]
        title = f"The least plausible of {findings.audited:,} facts"
        print_table(("subject", "predicate", "object", "plausibility"), rows, right={"plausibility"}, title=title)
    say()
    for (of, relation, classes), typed, outside, disjoint, usual, examples in findings.axioms:
        say(f"Doubtful: {names.short(of)} {names.short(relation)} {' or '.join(map(names.short, classes))}")
        counts = f"{outside:,} of {typed:,} typed entities are something else"
        counts += f", most often {names.short(usual)}" if usual else ""
        counts += f"; {disjoint:,} in a disjoint class" if disjoint else ""
        say(f"  {counts}" + (f" (such as {', '.join(map(names.label, examples))})" if examples else ""))
    if not findings.axioms:
        say("The stated classes contradict no domain or range.")
