"""Ten nights of small changes to one graph: what a sync costs, and whether it stays as good as a cold one.

    python benchmarks/nightly.py DATASET_DIR [--nights 10] [--seed 0] [--json] [-- MORE SYNC OPTIONS]

The folder holds train, valid, test and schema as .nt.gz. A twentieth of the facts is never added. Each night adds 1% of
the facts and removes 0.2%. Among the additions are a predicate that is new, while small ones last, and new entities,
each with its types and three of its facts. Every sync is a process of its own, at the default settings.

    the read      a process that opens the store and reads its links, and does no more
    top, all      share of true facts among the best predictions: a tenth as many as are never added, and as many
    calibration   mean gap between confidence and truth among those, in ten bands
    stay          of last night's best 1,000 that were not confirmed, the share that is still published
    new entities  Hits@10 when the model is asked for the other facts of that night's new entities
"""

import argparse
import gzip
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyoxigraph as ox

from kgc_store import Job, Output, Running, Selection, load_files, saved_model
from kgc_store.cli.display import print_table
from kgc_store.vocabulary import RDF

HIDDEN, ADDED, REMOVED = 0.05, 0.01, 0.002
NEW_ENTITIES = 20
READ = "import sys; from kgc_store.store import open_store, read_links; read_links(open_store(sys.argv[1]))"


@dataclass
class Night:
    added: list = field(default_factory=list)
    types: list = field(default_factory=list)
    untold: list = field(default_factory=list)
    """(entity, fact): the facts of the new entities past their first three."""


def read(path):
    with gzip.open(path) as file:
        return list(ox.parse(file, ox.RdfFormat.N_TRIPLES))


def plan_nights(facts, schema, count, draw):
    """The facts and schema of the first run, and the additions of each night after it."""
    nights, of_entity, of_predicate, types = [Night() for _ in range(count)], *(defaultdict(list) for _ in range(3))
    for fact in facts:
        of_predicate[fact[1]].append(fact)
        for entity in {fact[0], fact[2]}:
            of_entity[entity].append(fact)
    for quad in schema:
        if quad.predicate.value == RDF + "type":
            types[quad.subject.value].append(quad)
    nightly = round(ADDED * len(facts))
    held = set(draw.sample(facts, round(HIDDEN * len(facts))))
    small = [group for group in of_predicate.values() if 10 <= len(group) <= nightly / 2]
    small = draw.sample(small, min(count, len(small)))
    rare = {fact for group in small for fact in group}
    modest = sorted(entity for entity, own in of_entity.items() if 6 <= len(own) <= 30 and types[entity])
    draw.shuffle(modest)
    taken = set()
    for night in nights:
        while modest and len(night.added) < min(3 * NEW_ENTITIES, nightly // 2):
            entity = modest.pop()
            own = draw.sample(of_entity[entity], len(of_entity[entity]))
            told = [fact for fact in own if fact not in held][:3]
            if len(told) == 3 and taken.isdisjoint(own) and rare.isdisjoint(own):
                taken.update(own)
                night.added += told
                night.types += types[entity]
                night.untold += [(entity, fact) for fact in own if fact not in told]
    for night, group in zip(nights, small, strict=False):
        night.added += [fact for fact in group if fact not in held]
    rest = [fact for fact in facts if not (fact in held or fact in taken or fact in rare)]
    draw.shuffle(rest)
    for night in nights:
        night.added += [rest.pop() for _ in range(nightly - len(night.added))]
    later = {quad for night in nights for quad in night.types}
    return rest, [quad for quad in schema if quad not in later], nights


def quads(facts):
    return [ox.Quad(*map(ox.NamedNode, fact)) for fact in facts]


def timed(*words):
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, done.stdout


def sync(job, options):
    where = "--state", job.running.state, "--output-graph", job.output.output_graph
    seconds, report = timed("-m", "kgc_store", "sync", job.store, *where, "--json", *options)
    return json.loads(report) | {"seconds": seconds}


def published(job):
    return [record.triple for record in job.state.publication(job.history().current.id).records]


def quality(job, missing, size, untold):
    model = saved_model(job)
    best = model.complete(Selection(min_confidence=0, limit=size, skip_predicates=(RDF + "type",)))
    hits = np.array([(str(each.subject), str(each.predicate), str(each.object)) in missing for each in best])
    confidence = np.array([each.confidence for each in best], float)
    gaps = np.bincount(np.minimum(10 * np.nan_to_num(confidence), 9).astype(int), confidence - hits)
    terms, found = model.knowledge.terms, []
    for entity, (s, p, o) in untold:
        if p in terms.predicate_ids and {s, o} <= terms.entity_ids.keys():
            answers = model.predict(s, p, None) if entity == s else model.predict(None, p, o)
            found.append(any((str(each.subject), str(each.object)) == (s, o) for each in answers))
    return {
        "top": hits[: size // 10].sum() / (size // 10),
        "all": hits.sum() / size,
        "calibration": np.abs(gaps).sum() / max(1, len(best)),
        "new entities": sum(found) / len(found) if found else None,
    }


def unchanged_cost(job, options):
    """The best of three, taking turns, so that both meet the same load."""
    before = {path: path.stat().st_mtime_ns for path in job.state.folder.iterdir()}
    pairs = [(timed("-c", READ, job.store)[0], sync(job, options)) for _ in range(3)]
    if {run["status"] for _, run in pairs} != {"unchanged"} or any(
        p.stat().st_mtime_ns != t for p, t in before.items()
    ):
        sys.exit("a sync of an unchanged store did some work")
    return {"read": min(read for read, _ in pairs), "unchanged": min(run["seconds"] for _, run in pairs)}


def measure(dataset, count, seed, options, scratch):
    draw = random.Random(seed)
    splits = (read(dataset / f"{name}.nt.gz") for name in ("train", "valid", "test"))
    facts = sorted({tuple(term.value for term in quad.triple) for split in splits for quad in split})
    present, schema, nights = plan_nights(facts, read(dataset / "schema.nt.gz"), count, draw)
    ox.serialize(schema + quads(present), scratch / "first.nq")
    load_files(scratch / "store", [scratch / "first.nq"])
    warm, cold = (
        Job(
            scratch / "store", running=Running(state=scratch), output=Output(output_graph=f"urn:kgc:predictions:{name}")
        )
        for name in ("warm", "cold")
    )
    size = round(HIDDEN * len(facts))
    rows = [
        {"night": 0, **{name: value for name, value in sync(warm, options).items() if name in ("training", "seconds")}}
    ]
    cost = unchanged_cost(warm, options)
    for number, night in enumerate(nights, 1):
        best, added = published(warm)[:1000], set(night.added)
        draw.shuffle(present)
        removed = [present.pop() for _ in range(round(REMOVED * len(facts)))]
        new_predicates = len({p for _, p, _ in added} - {p for _, p, _ in present})
        present += night.added
        store = ox.Store(warm.store)
        store.extend(quads(night.added) + night.types)
        for quad in quads(removed):
            store.remove(quad)
        store.flush()
        del store
        missing, open_ = set(facts) - set(present), set(best) - added
        for job in (warm, cold) if number in (1, count) else (warm,):
            run = sync(job, [*options, "--retrain"] if job is cold else options)
            row = {"night": number, "training": "cold" if job is cold else run["training"], "seconds": run["seconds"]}
            row |= quality(job, missing, size, night.untold)
            if job is warm:
                stay = len(open_.intersection(published(warm))) / len(open_) if open_ else None
                row |= {"stay": stay, "confirmed": run["confirmed"], "new predicates": new_predicates}
            rows.append(row | {"written": run["written"]})
            print(json.dumps(rows[-1]), file=sys.stderr, flush=True)
    return {"dataset": dataset.name, "facts": len(facts), **cost, "nights": rows}


def show(result):
    rows, read_seconds = result["nights"], result["read"]
    columns = list(dict.fromkeys(name for row in rows[1:] for name in row))
    cells = [[f"{x:.3f}" if isinstance(x := row.get(name), float) else x for name in columns] for row in rows]
    print_table(columns, cells, right=columns[2:], title=f"{result['dataset']}, {result['facts']:,} facts")
    ratio = result["unchanged"] / read_seconds
    print(f"\nUnchanged: {result['unchanged']:.2f} s, {ratio:.2f} times the read of {read_seconds:.2f} s (target: 1.2)")
    for warm, cold in pairwise(rows):
        if cold["training"] == "cold":
            allowed = max(cold["seconds"] / 5, 3 * read_seconds)
            gaps = ", ".join(f"{name} {warm[name] - cold[name]:+.3f}" for name in ("top", "all"))
            print(f"Night {warm['night']}: {warm['seconds']:.1f} s (target: {allowed:.1f}); {gaps} (target: -0.02)")
    if stays := [row["stay"] for row in rows if row.get("stay") is not None]:
        print(f"Least share that stayed: {min(stays):.3f} (target: 0.9)")


def main():
    words = sys.argv[1:]
    cut = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--nights", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args(words[:cut])
    with tempfile.TemporaryDirectory() as scratch:
        result = measure(args.dataset, args.nights, args.seed, words[cut + 1 :], Path(scratch))
    print(json.dumps(result)) if args.json else show(result)


if __name__ == "__main__":
    main()
