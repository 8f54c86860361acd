"""Real servers on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager, suppress
from pathlib import Path

VIRTUOSO_CAP = 10_000
USER, PASSWORD = "kgc", "kgc-s3cret"

# A server binds its port seconds after the choice, so each process has its own, below those that the kernel gives.
_FIRST_PORT = 10_000 + 100 * (os.getpid() % 200)
_PORTS = iter(range(_FIRST_PORT, _FIRST_PORT + 100))

_VIRTUOSO_INI = """
[Database]
DatabaseFile = v.db
ErrorLogFile = v.log
LockFile = v.lck
TransactionFile = v.trx
xa_persistent_file = v.pxa
TempStorage = TempDatabase
[TempDatabase]
DatabaseFile = t.db
TransactionFile = t.trx
[Parameters]
ServerPort = 127.0.0.1:{sql}
DisableUnixSocket = 1
CaseMode = 2
DirsAllowed = .
NumberOfBuffers = 40000
MaxDirtyBuffers = 30000
[HTTPServer]
ServerPort = 127.0.0.1:{http}
ServerRoot = .
MaxClientConnections = 10
HTTPProxyEnabled = 0
Charset = UTF-8
[SPARQL]
ResultSetMaxRows = {cap}
MaxQueryCostEstimationTime = 400
MaxQueryExecutionTime = 60
"""


def free_port():
    for port in _PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no port is free")


@contextmanager
def _running(command, port, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            deadline = time.monotonic() + 120
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None, f"{command[0]} ended at once"
                assert time.monotonic() < deadline, f"{command[0]} did not start"
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


@contextmanager
def oxigraph(*flags):
    """The query URL of an `oxigraph serve`, which is in memory unless `flags` name a location."""
    port = free_port()
    program = shutil.which("oxigraph", path=sysconfig.get_path("scripts")) or "oxigraph"
    with _running([program, "serve", "--bind", f"127.0.0.1:{port}", *flags], port):
        yield f"http://127.0.0.1:{port}/query"


@contextmanager
def dask_scheduler():
    """Its address."""
    port = free_port()
    flags = ["--host", "127.0.0.1", "--port", str(port), "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with _running([sys.executable, "-m", "distributed.cli.dask_scheduler", *flags], port):
        yield f"tcp://127.0.0.1:{port}"


@contextmanager
def dask_worker(scheduler, **options):
    """The process of a worker with one thread. Nothing restarts it."""
    port = free_port()
    flags = ["--host", "127.0.0.1", "--worker-port", str(port), "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler, "--nthreads", "1", "--no-nanny", *flags]
    with _running(command, port, **options) as process:
        yield process


def virtuoso_folder():
    """Where virtuoso-t and isql are: VIRTUOSO_BIN, or where .ci/virtuoso puts them. None if neither is there."""
    unpacked = Path(__file__).parents[1] / ".virtuoso_cache" / "bin"
    return os.environ.get("VIRTUOSO_BIN") or (unpacked if (unpacked / "virtuoso-t").exists() else None)


@contextmanager
def virtuoso(folder):
    """The query URL, with user and password, of a Virtuoso that caps rows and wants digest for writes."""
    programs, sql, http = Path(virtuoso_folder()), free_port(), free_port()
    (folder / "virtuoso.ini").write_text(_VIRTUOSO_INI.format(sql=sql, http=http, cap=VIRTUOSO_CAP))
    with _running([programs / "virtuoso-t", "+foreground", "+configfile", "virtuoso.ini"], sql, cwd=folder):
        grant = (
            f"DB.DBA.USER_CREATE('{USER}', '{PASSWORD}'); GRANT SPARQL_UPDATE TO \"{USER}\"; "
            f"DB.DBA.RDF_DEFAULT_USER_PERMS_SET('{USER}', 3);"
        )
        # dba/dba is the account of a new database.
        subprocess.run(
            [programs / "isql", f"127.0.0.1:{sql}", "dba", "dba", f"exec={grant}"], check=True, capture_output=True
        )
        yield f"http://{USER}:{PASSWORD}@127.0.0.1:{http}/sparql"
