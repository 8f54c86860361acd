"""GRAPE's TransE, from its Rust core `ensmallen`. It draws one negative for each fact."""

import tempfile
import time
from pathlib import Path

import numpy as np
from ensmallen import Graph, models
from task import TRANSE_DIM, Task, serve


def transe(task: Task, epochs: int = 5) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "facts.tsv")
        np.savetxt(path, task.train, "%d", delimiter="\t")
        graph = Graph.from_csv(
            directed=True,
            edge_path=str(path),
            edge_list_separator="\t",
            edge_list_header=False,
            sources_column_number=0,
            edge_list_edge_types_column_number=1,
            destinations_column_number=2,
            verbose=False,
        )
    graph.enable(vector_sources=True)  # GRAPE's own trade of memory for speed

    def seconds(epochs: int) -> float:
        model = models.TransE(embedding_size=TRANSE_DIM, epochs=epochs, verbose=False)
        start = time.perf_counter()
        model.fit_transform(graph)
        return time.perf_counter() - start

    seconds(1)
    return {"rate": epochs * graph.get_number_of_directed_edges() / seconds(epochs)}


if __name__ == "__main__":
    serve(transe)
