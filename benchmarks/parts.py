"""What each part of the default pipeline adds, and how much of a benchmark's MRR is owed to direct links."""

import argparse
from pathlib import Path

import numpy as np
from splits import header, row, splits, whole

from kgc_store.learn.choices import fit
from kgc_store.learn.effort import Effort, working
from kgc_store.learn.embeddings import as_triples, both_ways
from kgc_store.learn.recipe import Recipe
from kgc_store.predict.backtest import backtest
from kgc_store.predict.evaluation import Shortlists, metrics, rank_test, shortlisted, unseen
from kgc_store.predict.evidence import COLUMNS
from kgc_store.predict.quality import report_card
from kgc_store.predict.ranker import fit_across_slots, fit_within_slots, folds_of
from kgc_store.predict.weighing import among, learn_beside

ADDED = {"ranker over f_S": ("embeddings", "schema", "pair"), "+ slots": ("slots",), "+ paths": ("paths",)}
ADDED["+ constants"] = ("constants",)


def columns(part: str, name: str) -> list[int]:
    return [i for i, column in enumerate(2 * COLUMNS) if column == (part, name)]


def parts(folder: Path, effort: Effort) -> dict[str, str]:
    """top / all of one backtest's candidates, ordered by more and more of their evidence."""
    graph = whole(folder).worded
    trial, _, _ = backtest(graph, Recipe("complex"), 0, effort, None)
    fair = ~trial.moot  # a real run never makes those guesses
    f = trial.rows[:, columns("embeddings", "score")].mean(axis=1, dtype=np.float32)
    orders, used = {"f": f, "f_S": f - trial.rows[:, columns("schema", "penalty")].sum(axis=1)}, ()
    for title, more in ADDED.items():
        used += more
        rows = trial.rows[:, [part in used for part, _ in 2 * COLUMNS]]
        ranker = fit_across_slots(rows, trial.triples, trial.labels, graph.n_predicates, 0, effort, used=fair)
        orders[title] = ranker.scores_by(folds_of(trial.triples), rows, trial.triples[:, 1], effort)
    orders["+ rivals"] = trial.judge(graph, None, 0, effort)[1]
    cards = {title: report_card(scores[fair], trial.labels[fair], len(trial.held)) for title, scores in orders.items()}
    return {title: f"{card['top']:.2f} / {card['all']:.3f}" for title, card in cards.items()}


def direct_links(folder: Path, effort: Effort) -> None:
    """Without them there are no one-step rules, no count of links, and the ranker learns from no linked candidate."""
    knowledge, valid, test = splits(folder)
    graph = knowledge.worded
    fitted, usable = fit(graph, valid, Recipe("complex"), 0, effort), valid[~unseen(graph, valid)]
    header(folder.name, "filtered MRR")
    for direct in (True, False):
        evidence = learn_beside(fitted, graph, 0, effort, shortest=1 if direct else 2).evidence(graph, effort)
        queries, rows = shortlisted(evidence, usable, test, effort)
        taught = np.ones(len(queries), bool)
        if not direct:
            rows[:, columns("constants", "direct links")] = 0
            taught = ~among(as_triples(queries)[:, ::2], both_ways(graph.facts)[:, ::2])
        labels = among(queries, both_ways(usable))
        ranker = fit_within_slots(rows[taught], queries[taught], labels[taught], 2 * graph.n_predicates, 0, effort)
        shortlists = Shortlists(queries, ranker.scores(rows, queries[:, 1], effort).mean(axis=1))
        full = rank_test(graph, fitted, valid, test, shortlists, effort)["full"]
        row("with direct links" if direct else "without", f"{metrics(full)['filtered']['mrr']:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("graphs", nargs="*", default=["fb15k-237", "codex-s", "dbpedia77k"])
    parser.add_argument("--direct-links", action="store_true", help="measure that instead, on the standard split")
    arguments = parser.parse_args()
    with working(None) as effort:
        if arguments.direct_links:
            for name in arguments.graphs:
                direct_links(arguments.data / name, effort)
            return
        results = [parts(arguments.data / name, effort) for name in arguments.graphs]
    header("ordered by", *arguments.graphs)
    for title in results[0]:
        row(title, *(result[title] for result in results))


if __name__ == "__main__":
    main()
