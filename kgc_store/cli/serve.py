from importlib.util import find_spec

from kgc_store.cli.display import note
from kgc_store.errors import InputError
from kgc_store.job.definition import Job, Running
from kgc_store.job.reviewing import Reviewing, Serving
from kgc_store.publish.output import Destination
from kgc_store.store.connection import Connection


def serve(
    store: str, serving: Serving, reviewing: Reviewing, output: Destination, running: Running, connection: Connection
) -> None:
    """Serve a page to review predictions, and a read-only SPARQL endpoint. A sync can run beside it."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise InputError("the web extra is not installed; in a clone, run pip install '.[web]'")
    from kgc_store.web.server import run_server

    def ready(url: str) -> None:
        note(f"Review at {url}/ and query at {url}/sparql. Ctrl-C stops the server.")

    run_server(Job(store, output=output, running=running, connection=connection), serving, reviewing, ready)
