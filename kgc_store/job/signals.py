"""Stopping cleanly on SIGINT and SIGTERM."""

import os
import select
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
GRACE_SECONDS = 4


class Stopped(BaseException):
    """A signal asked the process to stop. It unwinds like KeyboardInterrupt, so that every `finally` runs."""

    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}")
        self.exit_code = 128 + number


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def stop_on_signals() -> Iterator[None]:
    """Turn the signals into `Stopped`. A second one ends the process at once."""
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        received.append(number)
        raise Stopped(number)

    before = {number: signal.signal(number, stop) for number in STOP_SIGNALS if _in_main_thread()}
    try:
        yield
    except Exception as error:
        if received:  # compiled code passes the interruption on as an error of its own
            raise Stopped(received[0]) from error
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def bounded_stop() -> Iterator[None]:
    """End the process if it still runs a few seconds after a signal. Only for work that survives a crash.

    Python runs its handlers between bytecodes, so it cannot interrupt one long call into a library.
    """
    if not _in_main_thread():
        yield
        return
    (signals, wakeup), (ended, end) = os.pipe(), os.pipe()

    def watch() -> None:
        while ended not in select.select([signals, ended], [], [])[0]:
            number = os.read(signals, 1)[0]
            if number in STOP_SIGNALS and not select.select([ended], [], [], GRACE_SECONDS)[0]:
                stopped = Stopped(number)
                os.write(2, f"kgc: {stopped}\n".encode())
                os._exit(stopped.exit_code)

    os.set_blocking(wakeup, False)
    before = signal.set_wakeup_fd(wakeup)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(before)
        os.write(end, b".")
        watcher.join()
        for descriptor in (signals, wakeup, ended, end):
            os.close(descriptor)
