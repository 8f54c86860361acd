"""Work on the workers of a Dask scheduler."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import cache
from typing import Any

from threadpoolctl import threadpool_limits

from kgc_store.errors import InputError, LearningError
from kgc_store.progress import Progress

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
"""How long a cluster may be without any worker."""
_ATTEMPTS, _BATCH = 4, 24


class _Parcel:
    """Travels as one pickle, so that its arrays arrive aligned and writable, as the kernels want them."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (pickle.dumps(self.content, 4),)


def _unpacked(pickled: bytes) -> _Parcel:
    return _Parcel(pickle.loads(pickled))


@cache
def _one_blas_thread() -> None:
    threadpool_limits(1, user_api="blas")


def _run(task: bytes, *shared: _Parcel) -> list[Any]:
    """The task stays a pickle until here, so that the scheduler need not load the engine."""
    work, items = pickle.loads(task)
    _one_blas_thread()
    return [work(*(parcel.content for parcel in shared), item) for item in items]


def _batches(start: int, stop: int, workers: int) -> Iterator[slice]:
    """Dask spends milliseconds on a task, so items share one; but not the first, which are long, nor the last."""
    while start < stop:
        size = min(max(min(start, stop - start) // (2 * workers), 1), _BATCH)
        yield slice(start, start + size)
        start += size


def _version() -> str:
    from importlib.metadata import version

    return version("kgc-store")


class Cluster:
    def __init__(self, address: str, progress: Progress) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--cluster needs Dask; in a clone, run pip install '.[cluster]'") from None
        self._dask: Any = distributed
        self._address, self._progress, self._sent = address, progress, list[tuple[Any, Any, Any]]()
        if address.startswith("tls:") and not distributed.Security().tls_client_cert:
            raise InputError(f"{address} needs a certificate; set distributed.comm.tls in Dask's configuration")
        try:
            self._client = self._dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}; start it, or correct --cluster") from error
        try:
            self._check_workers()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """The workers forget what they were sent, as they do if this process dies."""
        self._client.close()

    def workers(self) -> int:
        """The tasks that can run at once. Waits until that is at least one."""
        deadline = time.monotonic() + WORKER_SECONDS
        while not (count := sum(self._client.nthreads().values())):
            if time.monotonic() > deadline:
                raise LearningError(f"the scheduler at {self._address} has no worker; start one with `dask worker`")
            self._progress("waiting for a Dask worker", 0, 0)
            time.sleep(0.2)
        return int(count)

    def _check_workers(self) -> None:
        self.workers()
        for worker, version in self._client.run(_version, on_error="return").items():
            if version != _version():
                raise InputError(f"the Dask worker {worker} lacks kgc-store {_version()}; install it there")

    def spread(self, work: Callable[..., Any], items: Sequence[Any], shared: Sequence[Any]) -> Iterator[Any]:
        """Dask itself repeats the tasks of a worker that dies. If `shared` died with it, that is sent again."""
        done = 0
        for _ in range(_ATTEMPTS):
            futures = []
            try:
                sent = self._send(shared)
                for batch in _batches(done, len(items), self.workers()):
                    task = pickle.dumps((work, items[batch]), 4)
                    futures.append(self._client.submit(_run, task, *sent, pure=False, priority=-batch.start))
                futures.reverse()
                while futures:
                    results = self._result(futures[-1])
                    futures.pop()
                    done += len(results)
                    yield from results
                return
            except self._dask.KilledWorker as error:
                raise LearningError("one task killed several Dask workers; give them more memory") from error
            except (CancelledError, OSError) as error:
                self._sent, lost = [], error
                if self._client.status != "running":
                    break
            finally:
                if futures and self._client.status == "running":
                    self._client.cancel(futures)
        raise LearningError(f"the cluster at {self._address} was lost; run again, or without --cluster") from lost

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=2)
            except TimeoutError:
                self.workers()

    def _send(self, shared: Sequence[Any]) -> list[Any]:
        """What the last stage had too is there already, and the rest of that is dropped."""
        self._sent = [sent for sent in self._sent if any(sent[0] is one for one in shared)]
        for one in shared:
            if not any(sent[0] is one for sent in self._sent):
                count = self.workers()
                future = self._client.scatter(_Parcel(one), broadcast=True, hash=False, direct=False)
                # Dask drops the copies that no task waits for, as between two stages. These tasks wait for ever.
                waiting = self._client.map(max, [future] * count, resources={"kgc-never": 1}, pure=False)
                self._sent.append((one, future, waiting))
        return [next(sent[1] for sent in self._sent if sent[0] is one) for one in shared]
