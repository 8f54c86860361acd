"""PyTorch-BigGraph's ComplEx, set up as in its own FB15k example but for the width and the number of negatives."""

import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import torch
from task import COMPLEX_WIDTH, NEGATIVES, Race, Scorer, Task, serve
from torchbiggraph.config import ConfigSchema
from torchbiggraph.model import make_model
from torchbiggraph.train import train_and_report_stats
from torchbiggraph.types import Side


class Clock(logging.Handler):
    """Sums the compute time that the trainer logs, which leaves out its start-up, reading and checkpoints."""

    facts, seconds = 0, 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if logged := re.search(r"Processed (\d+) edges in ([\d.]+) s", record.getMessage()):
            self.facts += int(logged[1])
            self.seconds += float(logged[2])


def training(task: Task, **settings: float) -> Iterator[tuple[Clock, Scorer]]:
    """Yields after each chunk of facts."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "entity_count_all_0.txt").write_text(str(task.n_entities))
        Path(folder, "dynamic_rel_count.txt").write_text(str(task.n_predicates))
        with h5py.File(Path(folder, "edges_0_0.h5"), "w") as file:
            file.attrs["format_version"] = 1
            file["lhs"], file["rel"], file["rhs"] = np.random.default_rng(0).permutation(task.train).T.astype(np.int64)
        config = ConfigSchema.from_dict(
            {
                "entity_path": folder,
                "edge_paths": [folder],
                "checkpoint_path": str(Path(folder, "model")),
                "entities": {"all": {"num_partitions": 1}},
                "relations": [{"name": "all", "lhs": "all", "rhs": "all", "operator": "complex_diagonal"}],
                "dynamic_relations": True,
                "dimension": COMPLEX_WIDTH,
                "global_emb": False,
                "comparator": "dot",
                "loss_fn": "softmax",
                "lr": 0.1,
                "batch_size": 1024,
                "num_epochs": 1000,
                "eval_fraction": 0.0,
                "hogwild_delay": 0.0,
                "workers": task.threads,
                **settings,
            }
        )
        model, clock = make_model(config), Clock()
        logger = logging.getLogger("torchbiggraph")
        logger.setLevel(logging.INFO)
        logger.handlers = [clock]

        @torch.no_grad()
        def score(facts: np.ndarray, subject: bool) -> np.ndarray:
            s, p, o = torch.from_numpy(facts).long().T
            entities = model.get_embeddings("all", Side.LHS)
            queries = model.rhs_operators[0](entities[o], p) if subject else model.lhs_operators[0](entities[s], p)
            return queries.numpy() @ entities.detach().numpy().T

        with closing(train_and_report_stats(config, model)) as chunks:
            for _ in chunks:
                yield clock, score


def negatives(from_batch: int) -> dict:
    return {"num_batch_negs": from_batch, "num_uniform_negs": NEGATIVES - from_batch}


def complex_rate(task: Task) -> dict:
    """The faster of all-uniform negatives and half from the batch, each after a chunk of warming up."""
    rates = {}
    for from_batch in (0, NEGATIVES // 2):
        with closing(training(task, num_edge_chunks=4, **negatives(from_batch))) as chunks:
            clock, _ = next(chunks)
            clock.facts, clock.seconds = 0, 0.0
            next(chunks), next(chunks)
            rates[f"{from_batch} negatives from the batch"] = clock.facts / clock.seconds
    best = max(rates, key=rates.__getitem__)
    return {"rate": rates[best], "setting": best}


def race(task: Task, target: float, limit: float, from_batch: int = 0, **settings: float) -> dict:
    judge = Race(task, target, limit)
    with closing(training(task, num_edge_chunks=2, **negatives(from_batch), **settings)) as chunks:
        next(clock for clock, score in chunks if judge.is_over(clock.seconds, score))
    return judge.result


if __name__ == "__main__":
    serve(complex_rate, race)
