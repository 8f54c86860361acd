from typing import TYPE_CHECKING, Annotated

import typer

from kgc_store.cli.display import print_json, say
from kgc_store.cli.options import AsJson
from kgc_store.errors import InputError
from kgc_store.job.definition import Job, Running
from kgc_store.publish.output import Destination
from kgc_store.store.connection import Connection

if TYPE_CHECKING:
    from kgc_store.model import Explanation
    from kgc_store.publish.names import Names
    from kgc_store.review.asking import Account

_STATUS = {
    "asserted": "The store states this.",
    "entailed": "The store's axioms entail this.",
    "ruled out": "This is ruled out: it contradicts an axiom, or links a thing to itself as no such fact does.",
}


def explain(
    store: str,
    terms: Annotated[
        list[str],
        typer.Argument(metavar="TERM", help="S P O as IRIs, prefixed names or labels; or a prediction's IRI."),
    ],
    output: Destination,
    running: Running,
    connection: Connection,
    as_json: AsJson = False,
) -> None:
    """Show what speaks for and against any triple: its score, schema penalties, rules and confidence."""
    if len(terms) not in (1, 3):
        raise InputError("give a subject, a predicate and an object; put quotes around a label with spaces")
    from kgc_store.review.asking import Advisor

    account = Advisor(Job(store, output=output, running=running, connection=connection)).explain(*terms)
    if as_json:
        print_json(account.to_json())
        return
    names = account.names
    say(" · ".join(map(names.label, account.triple)))
    _show_standing(account)
    if account.explanation:
        say()
        _show_score(account.explanation, names)
    for rule, paths in account.reasons:
        say()
        say(f"Rule: {rule.text}")
        say(f"  holds {rule.confidence:.0%} of the time, in {rule.support:,} facts")
        for at, path in enumerate(paths):
            say(f"  {'and' if at else 'here'}: " + "; ".join(" · ".join(map(names.label, fact)) for fact in path))
        if not paths:
            say("  the store shows no facts for it now")
    if not account.reasons:
        say()
        say("No rule leads to it." if account.explanation else "Types are judged by an entity's links, not by rules.")


def _show_standing(account: "Account") -> None:
    status = account.explanation.status if account.explanation else "new"
    if review := account.review:
        say(f"{review.verdict.title()} by {review.reviewer} on {review.time[:10]}.")
    elif status in _STATUS:
        say(_STATUS[status])
    if account.confidence is not None:
        say(f"Confidence {account.confidence:.3f}.")
    elif status == "new":
        say("The model claims no confidence for it.")
    if account.record:
        say(f"Published as <{account.to_json()['prediction']}>.")


def _show_score(explanation: "Explanation", names: "Names") -> None:
    say(f"f    {explanation.f:8.3f}  from the embeddings")
    for side, end, term in (("domain", "subject", "λ·g"), ("range", "object", "λ·h")):
        axioms = [
            f"{names.short(of)} {names.short(relation)} {' or '.join(map(names.short, classes))}"
            for of, relation, classes in getattr(explanation, f"{side}_axioms")
        ]
        place = "outside" if getattr(explanation.prediction, f"outside_{side}") else "inside"
        why = f"the {end} is {place} the {side}: {'; '.join(axioms)}" if axioms else f"no {side} is declared"
        say(f"{term}  {getattr(explanation, f'{side}_penalty'):8.3f}  {why}")
    say(f"f_S  {explanation.prediction.score:8.3f}  f less both penalties")
