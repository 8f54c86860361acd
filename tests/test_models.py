"""Every model and comparator against formulas written out here, and every gradient against finite differences."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from worlds import knowledge_of, society

from kgc_store.graph import close_types
from kgc_store.learn.effort import Effort, working
from kgc_store.learn.embeddings import Embeddings, both_ways, forward
from kgc_store.learn.margin import MarginTrainer
from kgc_store.learn.models import COMPARATORS, MODELS
from kgc_store.learn.network import Network
from kgc_store.learn.penalties import Penalties
from kgc_store.learn.softmax import SoftmaxTrainer

ENTITIES, PREDICATES, DIM = 300, 3, 5
FORMULAS = {
    "unstructured": lambda s, r1, r2, o: (s, o),
    "transe": lambda s, r1, r2, o: (s + r1, o),
    "transe+": lambda s, r1, r2, o: (s + r1, o + r2),
    "scale": lambda s, r1, r2, o: (s * r1, o),
    "scale+": lambda s, r1, r2, o: (s * r1, o * r2),
}
DELTAS = {"l1": lambda a, b: abs(a - b).sum(), "l2": lambda a, b: np.linalg.norm(a - b), "dot": lambda a, b: -a @ b}
PAPER = list(product(FORMULAS, COMPARATORS))


def random_model(model, distance, entities=ENTITIES, predicates=PREDICATES):
    rng = np.random.default_rng(1)
    embeddings = Embeddings.random(model, distance, DIM, entities, predicates, rng)
    embeddings.table[:, embeddings.columns] = rng.normal(0, 0.8, (len(embeddings.table), len(embeddings.columns)))
    return embeddings


def as_complex(row):
    real, imaginary = np.split(row, 2, axis=-1)
    return real + 1j * imaginary


def f(embeddings, table, source, relation, answer):
    first = embeddings.n_entities
    if embeddings.model == "complex":
        s, r, o = as_complex(table[[source, first + relation, answer]])
        return (s * r * o.conj()).sum().real
    s, o = (answer, source) if relation & 1 else (source, answer)
    rows = table[[s, first + (relation & ~1), first + (relation | 1), o]]
    return -DELTAS[embeddings.distance](*FORMULAS[embeddings.model](*rows))


def slopes(loss, values, at):
    def nudged(index, step):
        changed = values.astype(np.float64)
        changed[index] += step
        return loss(changed)

    return np.array([(nudged(index, 1e-6) - nudged(index, -1e-6)) / 2e-6 for index in at])


def test_no_model_escapes_these_tests():
    assert set(MODELS) == {*FORMULAS, "complex"}


@pytest.mark.parametrize(("model", "distance"), [*PAPER, ("complex", "dot")])
def test_one_triple_and_all_entities_score_as_the_formula_says(model, distance):
    embeddings, answers = random_model(model, distance), np.arange(ENTITIES)
    for relation in (2, 3):
        expected = [f(embeddings, embeddings.table.astype(np.float64), 7, relation, answer) for answer in answers]
        queries = np.column_stack([np.full(ENTITIES, 7), np.full(ENTITIES, relation), answers])
        assert embeddings.score(queries) == pytest.approx(expected, abs=1e-4)
        assert embeddings.against(answers)(relation)(np.array([3, 7]))[1] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("model", "distance"), PAPER)
def test_margin_gradients_match_finite_differences(model, distance):
    start, checked = random_model(model, distance), set()
    for s in range(0, 120, 4):
        rows = [s, s + 1, s + 2, s + 3, ENTITIES + 2, ENTITIES + 3]

        def hinges(table, s=s):
            true = f(start, table, s, 2, s + 1)
            return [max(0, 1 - true + f(start, table, *wrong)) for wrong in ((s + 2, 2, s + 1), (s, 2, s + 3))]

        embeddings = replace(start, table=start.table.copy())
        loss, gradients = MarginTrainer(embeddings, 0.1).step(np.array([rows], np.int32))
        expected = slopes(lambda table: sum(hinges(table)), start.table, product(rows, range(DIM))).reshape(6, DIM)
        assert loss == pytest.approx(sum(hinges(start.table)), abs=1e-4)
        assert gradients[:, :DIM] == pytest.approx(expected, abs=1e-3)
        assert not embeddings.table[:, DIM:].any()
        if loss:
            assert np.linalg.norm(embeddings.table[rows[:2]], axis=1) == pytest.approx(1, abs=1e-5)
        checked.add(tuple(hinge > 0 for hinge in hinges(start.table)))
    assert (True, True) in checked
    assert len(checked) > 1


def test_joint_weights_step_against_their_gradient_and_stay_non_negative():
    facts, schema = society(60, 0)
    knowledge = knowledge_of(facts | schema)
    graph, typing = knowledge.graph, close_types(knowledge.graph)
    embeddings = random_model("transe", "l1", graph.n_entities, graph.n_predicates)
    rng, moves = np.random.default_rng(0), set()
    for _ in range(300):
        s, o, wrong_s, wrong_o = rng.permutation(graph.n_entities)[:4]
        p, before = rng.integers(graph.n_predicates), rng.choice([0.02, 1], (graph.n_predicates, 2)).astype(np.float32)
        triples = np.array([[s, p, o], [wrong_s, p, o], [s, p, wrong_o]])

        def loss(weights, triples=triples):
            scores = embeddings.score(forward(triples)) - Penalties(typing, weights).of(triples)
            return np.maximum(0, 1 - scores[0] + scores[1:]).sum()

        gradient = slopes(loss, before, [(p, 0), (p, 1)]).round(3)
        trainer, penalties = (
            MarginTrainer(replace(embeddings, table=embeddings.table.copy()), 0.1),
            Penalties(typing, before.copy()),
        )
        trainer.include(penalties, np.ones(before.shape, bool))
        first = graph.n_entities + 2 * p
        assert trainer.step(np.array([[s, o, wrong_s, wrong_o, first, first + 1]], np.int32))[0] == pytest.approx(
            loss(before), abs=1e-4
        )
        assert penalties.weights[p] == pytest.approx(np.maximum(0, before[p] - 0.1 * gradient), abs=1e-6)
        moves.update(gradient)
    assert moves == {-1, 0, 1}


def test_softmax_gradients_match_finite_differences():
    embeddings, rng, n3 = random_model("complex", "dot", 12), np.random.default_rng(2), 0.05
    batch = rng.integers((12, 2 * PREDICATES, 12), size=(6, 3)).astype(np.int32)
    negatives = np.append(rng.integers(12, size=7), batch[0, 2]).astype(np.int32)
    correction = rng.normal(size=12).astype(np.float32)

    def loss(table, n3=n3):
        total = 0
        for s, r, o in batch:
            true = f(embeddings, table, s, r, o)
            wrong = [f(embeddings, table, s, r, n) - correction[n] for n in negatives if n != o]
            total += (
                np.logaddexp.reduce([true, *wrong]) - true + n3 * (abs(as_complex(table[[s, 12 + r, o]])) ** 3).sum()
            )
        return total

    rows, gradients = np.empty(26, np.int32), np.empty((26, embeddings.table.shape[1]), np.float32)
    entropy = SoftmaxTrainer(embeddings, 0.1, n3).gradients(batch, negatives, correction, rows, gradients)
    summed = np.zeros_like(embeddings.table)
    np.add.at(summed, rows, gradients)
    at = list(product(range(len(summed)), embeddings.columns))
    assert entropy == pytest.approx(loss(embeddings.table, 0), rel=1e-4)
    assert summed[tuple(np.transpose(at))] == pytest.approx(slopes(loss, embeddings.table, at), abs=1e-3)


def test_network_gradients_match_finite_differences():
    rng = np.random.default_rng(3)
    network, inputs = (
        Network.random([(3, 1), (2, 1)], (5, 4, 2), rng),
        [rng.normal(size=(6, 3)), rng.normal(size=(6, 2))],
    )
    for bias in network.biases:
        bias += 0.1
    slope = rng.normal(size=(6, 2))
    gradients = network.gradients(inputs, network.hidden(inputs), slope)
    for n, (values, gradient) in enumerate(zip(network.parameters, gradients, strict=True)):

        def loss(changed, n=n):
            parameters = [changed if i == n else x for i, x in enumerate(network.parameters)]
            other = Network(parameters[:2], parameters[2:4], parameters[4:])
            return (other.output(other.hidden(inputs)) * slope).sum()

        assert gradient.ravel() == pytest.approx(slopes(loss, values, np.ndindex(values.shape)), abs=1e-4)


@pytest.mark.parametrize(("model", "distance"), [*PAPER, ("complex", "dot")])
def test_training_lowers_the_loss_and_lifts_facts_above_corruptions(model, distance):
    facts, schema = society(120, 0)
    graph, rng = knowledge_of(facts | schema).graph, np.random.default_rng(0)
    embeddings = Embeddings.random(model, distance, 16, graph.n_entities, graph.n_predicates, rng)
    trainer = SoftmaxTrainer(embeddings, 0.1, 0.01) if model == "complex" else MarginTrainer(embeddings, 0.1)
    losses = [trainer.epoch(graph.facts, rng, Effort()) for _ in range(20)]
    true = both_ways(graph.facts)
    wrong = np.column_stack([true[:, :2], rng.integers(graph.n_entities, size=len(true))])
    assert losses[-1] < 0.8 * losses[0]
    assert (embeddings.score(true) > embeddings.score(wrong)).mean() > 0.75


def test_softmax_training_repeats_exactly_on_several_threads():
    facts = np.random.default_rng(0).integers((ENTITIES, PREDICATES, ENTITIES), size=(5000, 3)).astype(np.int32)
    tables = []
    for _ in range(2):
        embeddings = random_model("complex", "dot")
        with working(3) as effort:
            SoftmaxTrainer(embeddings, 0.1, 0.01).epoch(facts, np.random.default_rng(0), effort)
        tables.append(embeddings.table)
    assert np.array_equal(*tables)
