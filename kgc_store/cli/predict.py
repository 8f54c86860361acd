from typing import Annotated

import typer

from kgc_store.cli.display import print_json, print_table, say
from kgc_store.cli.options import AsJson
from kgc_store.cli.verdicts import confidence
from kgc_store.errors import InputError
from kgc_store.job.definition import Job, Running
from kgc_store.publish.output import Destination
from kgc_store.store.connection import Connection


def predict(
    store: str,
    terms: Annotated[
        list[str],
        typer.Argument(
            metavar="TERM",
            help="S P for objects, _ P O for subjects, or one entity. Each is an IRI, a prefixed name or a label.",
        ),
    ],
    output: Destination,
    running: Running,
    connection: Connection,
    of_class: Annotated[str | None, typer.Option("--class", metavar="TERM", help="Only answers of this class.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="Answers to show.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Ask the saved model for missing values: of (S, P, ?), of (?, P, O), or of everything about an entity."""
    if len(terms) > 3:
        raise InputError("give at most a subject, a predicate and an object; put quotes around a label with spaces")
    from kgc_store.job.queries import labels_for
    from kgc_store.review.asking import Advisor, prediction_json

    job = Job(store, output=output, running=running, connection=connection)
    s, p, o = (None if term in ("?", "_", "") else term for term in (*terms, "", "")[:3])
    found = Advisor(job).predict(s, p, o, of_class=of_class, limit=limit)
    if as_json:
        print_json({"predictions": list(map(prediction_json, found))})
    elif not found:
        say("No answer is left that the store neither holds, entails nor rules out.")
    else:
        names = labels_for(job, (term for each in found for term in each.triple))
        rows = [(*map(names.label, each.triple), confidence(each.confidence), f"{each.score:.3f}") for each in found]
        print_table(("subject", "predicate", "object", "confidence", "score"), rows, right={"confidence", "score"})
