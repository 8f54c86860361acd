"""Find the triples that a triple store is missing.

Names load on first use, so that importing the package starts no work.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from kgc_store.errors import KgcError as KgcError
    from kgc_store.graph.reading import Reading as Reading
    from kgc_store.job.definition import Job as Job
    from kgc_store.job.definition import Running as Running
    from kgc_store.job.evaluation import evaluate_files as evaluate_files
    from kgc_store.job.evaluation import evaluate_store as evaluate_store
    from kgc_store.job.functions import sparql_functions as sparql_functions
    from kgc_store.job.gate import Gate as Gate
    from kgc_store.job.models import saved_model as saved_model
    from kgc_store.job.outcome import Outcome as Outcome
    from kgc_store.job.queries import run_query as run_query
    from kgc_store.job.reviewing import Reviewing as Reviewing
    from kgc_store.job.source import read_knowledge as read_knowledge
    from kgc_store.job.undo import clean_up as clean_up
    from kgc_store.job.undo import roll_back as roll_back
    from kgc_store.model import Model as Model
    from kgc_store.model import Prediction as Prediction
    from kgc_store.model import train as train
    from kgc_store.publish.output import Output as Output
    from kgc_store.publish.predictions import publish_predictions as publish_predictions
    from kgc_store.review.asking import Advisor as Advisor
    from kgc_store.review.audit import audit_store as audit_store
    from kgc_store.review.export import export_embeddings as export_embeddings
    from kgc_store.review.export import export_predictions as export_predictions
    from kgc_store.review.summary import review_summary as review_summary
    from kgc_store.review.verdicts import Band as Band
    from kgc_store.review.verdicts import accept as accept
    from kgc_store.review.verdicts import import_verdicts as import_verdicts
    from kgc_store.review.verdicts import reject as reject
    from kgc_store.review.verdicts import undo as undo
    from kgc_store.settings import Learning as Learning
    from kgc_store.settings import Selection as Selection
    from kgc_store.store.connection import Connection as Connection
    from kgc_store.store.loading import load_files as load_files
    from kgc_store.store.opening import open_store as open_store
    from kgc_store.sync import sync_store as sync_store
    from kgc_store.web.report import write_report as write_report

_EXPORTS = {
    "errors": ["KgcError"],
    "graph.reading": ["Reading"],
    "job.definition": ["Job", "Running"],
    "job.evaluation": ["evaluate_files", "evaluate_store"],
    "job.gate": ["Gate"],
    "job.outcome": ["Outcome"],
    "job.queries": ["run_query"],
    "job.source": ["read_knowledge"],
    "job.undo": ["clean_up", "roll_back"],
    "model": ["Model", "Prediction", "train"],
    "publish.output": ["Output"],
    "publish.predictions": ["publish_predictions"],
    "settings": ["Learning", "Selection"],
    "store.connection": ["Connection"],
    "store.loading": ["load_files"],
    "store.opening": ["open_store"],
    "sync": ["sync_store"],
    "job.functions": ["sparql_functions"],
    "job.models": ["saved_model"],
    "review.asking": ["Advisor"],
    "review.audit": ["audit_store"],
    "review.export": ["export_embeddings", "export_predictions"],
    "job.reviewing": ["Reviewing"],
    "review.summary": ["review_summary"],
    "review.verdicts": ["Band", "accept", "import_verdicts", "reject", "undo"],
    "web.report": ["write_report"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:  # a type checker should report a misspelt name
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
