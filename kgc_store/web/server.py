"""Running the server."""

import socket
from collections.abc import Callable
from contextlib import closing, suppress

import uvicorn

from kgc_store.errors import InputError
from kgc_store.job.definition import Job
from kgc_store.job.reviewing import Reviewing, Serving
from kgc_store.job.signals import Stopped
from kgc_store.web.answering import Answering
from kgc_store.web.desk import Desk
from kgc_store.web.guard import Guard, access_token
from kgc_store.web.routes import build_app


def run_server(job: Job, serving: Serving, reviewing: Reviewing, ready: Callable[[str], None] = print) -> None:
    """Serve until a signal comes. `ready` gets the URL once the predictions are read."""
    token = access_token(serving)
    with _listening(serving) as listener:
        desk = Desk(job, reviewing)
        desk.refresh()
        with closing(Answering(job, serving, desk.turns)) as answering, suppress(Stopped):
            app = Guard(build_app(desk, answering), serving, token)
            config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=2)
            host, port = listener.getsockname()[:2]
            ready(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
            uvicorn.Server(config).run([listener])


def _listening(serving: Serving) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in serving.host else socket.AF_INET
        listener = socket.create_server((serving.host, serving.port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(f"cannot listen on {serving.host}:{serving.port}: {cause}; change --port or --host") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
