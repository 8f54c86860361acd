"""The job: read, learn, predict, publish."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kgc_store import __version__
from kgc_store.errors import InputError, StateError
from kgc_store.job.commit import commit
from kgc_store.job.definition import Job
from kgc_store.job.diff import asserted_among, compare
from kgc_store.job.models import as_job
from kgc_store.job.outcome import Outcome
from kgc_store.job.past import Past, recall
from kgc_store.job.source import Source, read_source
from kgc_store.job.state import State
from kgc_store.progress import Progress, silent
from kgc_store.publish.graphs import graphs_to_fill
from kgc_store.publish.output import digest
from kgc_store.publish.predictions import begin_run, deductions_of, learned_by, publication_of, recorded
from kgc_store.publish.publication import UNCHANGED, WITHHELD, Publication, Run, now
from kgc_store.publish.staging import check_writable
from kgc_store.settings import Learning

if TYPE_CHECKING:
    from kgc_store.model import Model
    from kgc_store.store.opening import Location


def sync_store(
    job: "Job | Location",
    *,
    dry_run: bool = False,
    force: bool = False,
    retrain: bool = False,
    progress: Progress = silent,
) -> Outcome:
    """Bring a store's predictions up to date, with no more work than its changes need.

    `dry_run` writes nothing, to the store or the state. `force` publishes past the gate, and also if nothing has
    changed. `retrain` sets the saved model aside. An embedded store is free for others while the model trains.
    """
    job = as_job(job)
    if "assert-above" in recorded(job.output) and not job.learning.rerank:
        raise InputError("--assert-above needs a confidence, which --no-rerank does without; drop one of them")
    started = now()
    with job.held(dry_run=dry_run) as state:
        with job.open_both() as (store, output):
            past = recall(state, output, job.output.graphs, repair=not dry_run)
            source = read_source(store, job.reading, progress, output)
        job = replace(job, selection=source.spelled_out(job.selection))
        run = begin_run(source.knowledge, recorded(job.reading, job.learning, job.selection, job.output))
        run = replace(run, started=started, inputs=_inputs(job, source))
        return _Sync(job, state, past, source, dry_run, force, retrain, progress).carry_out(run)


def _inputs(job: Job, source: Source) -> dict[str, str]:
    return {
        "version": __version__,
        "knowledge": source.knowledge.fingerprint,
        "learning": digest(repr(_learning(job.learning))),
        "selection": digest(repr(recorded(job.selection))),
        "output": digest(repr(recorded(job.output))),
        "reviews": source.verdicts.fingerprint,
    }


def _learning(learning: Learning) -> dict[str, Any]:
    """What makes one model differ from another of the same facts: not the threads, but the expert's weights."""
    expert = learning.weights_file
    try:
        return recorded(learning.anywhere()) | {"weights-file": expert and Path(expert).read_bytes()}
    except OSError as error:
        raise InputError(f"cannot read {expert}: {error.strerror}; check --weights-file") from error


@dataclass
class _Sync:
    """One run, from the point where the source has been read."""

    job: Job
    state: State
    past: Past
    source: Source
    dry_run: bool
    force: bool
    retrain: bool
    progress: Progress
    notes: list[str] = field(default_factory=list)

    def carry_out(self, run: Run) -> Outcome:
        last, gate = self.past.history.current, self.job.gate
        if last and self._is_unchanged(run):
            return self._leave_unchanged(run, last)
        if self.past.set_aside:
            self.notes.append(
                f"The store knows none of the runs in {self.state.folder}, so that state is set aside. "
                "If two stores share it, give each its own --state."
            )
        gated = None if self.force else last
        if gated and (reason := gate.shrunk(run, gated)):
            return self._withhold(run, reason)
        before = self._prepare_output(run)
        deductions = deductions_of(self.source.knowledge) if run.settings.get("deductions") else None
        model, run = self._learn(run)
        if gated and (reason := gate.worsened(run, gated)):
            return self._withhold(run, reason)
        publication = self._predict(run, model, before)
        if not self.dry_run:
            if run.model_id == run.id:
                model.save(self.state.model_file(run.id))
            publication = commit(self.job, self.state, self.past.history, publication, deductions, self.progress)
        return self._outcome(publication.run, publication)

    def _as_before(self, run: Run, *inputs: str) -> bool:
        last = self.past.history.current
        return last is not None and all(last.inputs.get(name) == run.inputs[name] for name in inputs)

    def _saved_model(self) -> Path | None:
        last = self.past.history.current
        path = self.state.model_file(last.model_id) if last and last.model_id and not self.retrain else None
        return path if path and path.exists() else None

    def _is_unchanged(self, run: Run) -> bool:
        return not self.force and self.past.complete and self._as_before(run, *run.inputs) and bool(self._saved_model())

    def _prepare_output(self, run: Run) -> Publication | None:
        """Fail before the training if its result could not be written, and fetch the predictions to compare with."""
        graphs = self.job.output.graphs
        with self.job.open_output() as store:
            for graph in graphs_to_fill(store, graphs, run):
                if not self.dry_run:
                    check_writable(store, graph)
            return self.past.publication(self.state, store, graphs)

    def _learn(self, run: Run) -> tuple["Model", Run]:
        self.progress("preparing", 0, 0)
        from kgc_store.model import Model, train  # numba loads only when there is work for it

        previous, last = None, self.past.history.current
        if self._as_before(run, "learning") and (path := self._saved_model()):
            try:
                previous = Model.load(path)
            except StateError as error:
                self.notes.append(f"The saved model was set aside and a new one trained: {error}")
        if last and previous and self._as_before(run, "knowledge", "version"):
            previous.learning = self.job.learning
            return previous, replace(run, model_id=last.model_id, learned=learned_by(previous) | {"training": "none"})
        checkpoint = None if self.dry_run else self.state.checkpoint
        knowledge, learning = self.source.knowledge, self.job.learning
        model = train(knowledge, learning, previous=previous, checkpoint=checkpoint, progress=self.progress)
        return model, replace(run, model_id=run.id, learned=learned_by(model))

    def _predict(self, run: Run, model: "Model", before: Publication | None) -> Publication:
        source, earlier, selection = self.source, before.records if before else [], self.job.selection
        if not self.job.learning.rerank and (selection.min_confidence or selection.precision):
            self.notes.append("--min-confidence and --precision have no effect: --no-rerank states no confidence.")
        # Someone who has just changed the threshold expects it to hold exactly.
        keep = [record.triple for record in earlier] if self._as_before(run, "selection") else []
        verdicts = source.verdicts
        if correction := verdicts.correction(self.job.output.output_graph):
            run = replace(run, learned=run.learned | {f"correction_{k}": v for k, v in vars(correction).items()})
        predictions = model.complete(
            selection, exclude=verdicts.judged, keep=keep, adjust=correction, progress=self.progress
        )
        run = replace(run, previous=before.run.id if before else None)
        publication = publication_of(run, model, predictions, source.names)
        return compare(publication, before, asserted_among(earlier, source.links), verdicts.rejected, verdicts.unseen)

    def _leave_unchanged(self, run: Run, last: Run) -> Outcome:
        run, history = replace(run, status=UNCHANGED, ended=now(), track_record=last.track_record), self.past.history
        if history.runs[-1].status == WITHHELD and not self.dry_run:  # or the alarm would stand for ever
            self.state.save_history(history.adding(run))
        return self._outcome(run)

    def _withhold(self, run: Run, reason: str) -> Outcome:
        run = replace(run, status=WITHHELD, reason=reason, ended=now(), model_id=None)
        if not self.dry_run:
            self.state.save_history(self.past.history.adding(run))
        return self._outcome(run)

    def _outcome(self, run: Run, publication: Publication | None = None) -> Outcome:
        published = run if publication and not self.dry_run else self.past.history.current
        return Outcome(run=run, published=published, publication=publication, dry_run=self.dry_run, notes=self.notes)
