"""The paper's five models at their default settings: filtered mean rank / Hits@10 %, beside its Table 2."""

import argparse
from pathlib import Path

from splits import header, row, splits

from kgc_store import Learning
from kgc_store.model import evaluate

# Minervini et al. 2016, Table 2, FB15k, filtered: f and f_S.
PAPER = {
    "unstructured": ((488, 13.7), (89, 55.0)),
    "transe": ((86, 62.3), (70, 64.1)),
    "transe+": ((91, 57.8), (75, 59.4)),
    "scale": ((84, 65.7), (55, 68.2)),
    "scale+": ((82, 69.2), (61, 71.1)),
}


def cell(figures: tuple[float, float]) -> str:
    return f"{figures[0]:,.0f} / {figures[1]:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("graphs", nargs="*", default=["fb15k", "yago3-37k", "dbpedia77k", "dbpedia-music"])
    arguments = parser.parse_args()
    for name in arguments.graphs:
        data = splits(arguments.data / name)
        header(name, "f", "f_S", "epochs", *(("paper f", "paper f_S", "row met") if name == "fb15k" else ()))
        for model, paper in PAPER.items():
            result = evaluate(*data, Learning(model=model, rerank=False))
            f, f_s = (
                (result[k]["filtered"]["mean_rank"], 100 * result[k]["filtered"]["hits_at_10"]) for k in ("f", "f_s")
            )
            met = f_s[0] <= 1.1 * paper[1][0] and f_s[1] >= paper[1][1] and f_s[0] < f[0] and f_s[1] > f[1]
            beside = (*map(cell, paper), "yes" if met else "no") if name == "fb15k" else ()
            row(model, cell(f), cell(f_s), result["epochs"], *beside)


if __name__ == "__main__":
    main()
