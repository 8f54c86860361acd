"""A generated graph of any size, with hubs, a deep class hierarchy, 240 predicates and planted rules.

    python benchmarks/planted.py FACTS FOLDER [--seed 0]

There is an entity for every ten facts. Entities are of 12 kinds, each a tree of 50 classes. A base predicate links two
kinds: half of its objects are drawn by popularity (Zipf), and half from the subject's community. The largest has a
quarter of all facts. A planted predicate is the inverse, a copy, or a chain of two or three of the others, and holds in
90 to 100% of the cases. No axiom states those rules. The folder gets graph.nt, and hidden.nt with 5% of the facts.
"""

import argparse
from pathlib import Path

import numpy as np

from kgc_store.arrays import distinct_rows, related, relation
from kgc_store.vocabulary import RDF, RDFS

BASE = "http://example.org/"
KINDS, CLASSES_EACH, COMMUNITY = 12, 50, 40
FUNCTIONAL, FREE, PLANTED = 36, 124, 80
FIRST_PLANTED = FUNCTIONAL + FREE
HIDDEN = 0.05


class World:
    """The same seed gives the same schema and rules at every size."""

    def __init__(self, size: int, seed: int) -> None:
        self.size, self.plan, self.draw = size, np.random.default_rng(seed), np.random.default_rng([seed, size])
        self.shares = 1 / np.arange(1, KINDS + 1) / (1 / np.arange(1, KINDS + 1)).sum()
        self.n = size // 10
        self.first = np.append(0, np.cumsum(self.shares * self.n)).round().astype(int)
        self.fame = [self.draw.permutation(count) for count in np.diff(self.first)]
        self.ends: list[tuple[int, int]] = []
        self.pairs: list[np.ndarray] = []
        for p in range(FUNCTIONAL):
            kind = p % KINDS
            own = np.arange(*self.first[kind : kind + 2])
            self.add_base(kind, own[self.draw.random(len(own)) < 0.6])
        rest = 1 / np.arange(8, 7 + FREE)
        for p, share in enumerate(np.append(0.27, 0.44 * rest / rest.sum())):
            kind = int(self.plan.choice(KINDS, p=self.shares)) if p else 0
            own = np.arange(*self.first[kind : kind + 2])
            activity = self.draw.lognormal(0, 1, len(own))
            self.add_base(kind, self.draw.choice(own, round(share * size), p=activity / activity.sum()))
        for p in range(PLANTED):
            self.add_planted(p % 4)

    def add_base(self, kind: int, subjects: np.ndarray) -> None:
        other = int(self.plan.choice(KINDS, p=self.shares))
        count, own = len(self.fame[other]), len(self.fame[kind])
        popular = self.fame[other][(count ** self.draw.random(len(subjects))).astype(int) - 1]
        home = (subjects - self.first[kind]) * count // own // COMMUNITY * COMMUNITY
        near = (home + self.draw.integers(COMMUNITY, size=len(subjects))) % count
        objects = self.first[other] + np.where(self.draw.random(len(subjects)) < 0.5, popular, near)
        self.add((kind, other), subjects, objects)

    def add_planted(self, shape: int) -> None:
        body = int(self.plan.integers(FUNCTIONAL + 1, FIRST_PLANTED))
        (start, end), (s, o) = self.ends[body], self.pairs[body].T
        if shape == 0:
            start, end, s, o = end, start, o, s
        for _ in range(shape - 1):
            step = end + KINDS * int(self.plan.integers(FUNCTIONAL // KINDS))
            at, o = related(relation(*self.pairs[step].T, (self.n, self.n)), o)
            s, end = s[at], self.ends[step][1]
        holds = self.draw.random(len(s)) < self.plan.choice([1, 1, 0.98, 0.95, 0.9])
        self.add((start, end), s[holds], o[holds])

    def add(self, ends: tuple[int, int], s: np.ndarray, o: np.ndarray) -> None:
        self.ends.append(ends)
        self.pairs.append(distinct_rows(np.column_stack([s, o])[s != o]))

    def schema(self, names: list[str]) -> list[str]:
        lines = []
        for kind in range(KINDS):
            root = kind * CLASSES_EACH
            for c in range(root + 1, root + CLASSES_EACH):  # a parent among the last few makes the tree about 12 deep
                parent = self.plan.integers(max(root, c - 8), c)
                lines.append(f"<{BASE}class/{c}> <{RDFS}subClassOf> <{BASE}class/{parent}> .\n")
            own = names[self.first[kind] : self.first[kind + 1]]
            classes = (root + self.draw.integers(CLASSES_EACH, size=len(own))).tolist()
            lines += [f"{name} <{RDF}type> <{BASE}class/{c}> .\n" for name, c in zip(own, classes, strict=True)]
        for p, ends in enumerate(self.ends):
            for side, kind in zip(("domain", "range"), ends, strict=True):
                lines.append(f"<{predicate(p)}> <{RDFS}{side}> <{BASE}class/{kind * CLASSES_EACH}> .\n")
        return lines


def predicate(p: int) -> str:
    return f"{BASE}{'planted' if p >= FIRST_PLANTED else 'base'}/{p}"


def generate(size: int, folder: Path, seed: int = 0) -> int:
    """Returns the number of facts in graph.nt, which is within a few percent of `size`."""
    world, count = World(size, seed), 0
    names = [f"<{BASE}entity/e{e}>" for e in world.draw.permutation(world.n).tolist()]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "graph.nt").open("w") as graph, (folder / "hidden.nt").open("w") as hidden:
        graph.writelines(world.schema(names))
        for p, pairs in enumerate(world.pairs):
            hide, iri = world.draw.random(len(pairs)) < HIDDEN, predicate(p)
            for file, own in ((graph, pairs[~hide]), (hidden, pairs[hide])):
                file.writelines(f"{names[s]} <{iri}> {names[o]} .\n" for s, o in zip(*own.T.tolist(), strict=True))
            count += int((~hide).sum())
    return count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("facts", type=int)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"{generate(arguments.facts, arguments.folder, arguments.seed):,} facts")
