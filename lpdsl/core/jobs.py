"""Work that runs beside the caller, so that a time limit or Ctrl-C holds whatever the work is doing.

Compiled code, such as a factorisation or some phases of HiGHS, heeds no request to stop, and Python cannot
end a thread. So on Linux a job is a forked process, which starts in milliseconds with the caller's data and
can be killed. Elsewhere it is a thread, which is left to end by itself if it ignores a stop.
"""

from __future__ import annotations

import dataclasses
import math
import os
import pickle
import select
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Generic, NoReturn, Self, TypeAlias, TypeVar

from lpdsl.core.solution import SOLVER_THREAD, Options, Stopped

T = TypeVar("T")
#: Takes the kind of a message ("report", "found", "log", "result" or "error") and its content.
Send: TypeAlias = Callable[[str, Any], None]

#: Seconds that a job gets to hand over what it has, once it is asked to stop.
GRACE = 0.4
#: Seconds between two looks at the clock while waiting.
TICK = 0.05
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_FAULTS = {signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGILL}


class CrashError(RuntimeError):
    """A job's process died of a fault in compiled code."""


class Job(Generic[T]):
    """One call of `work(options)`, started by `Jobs.start`."""

    def __init__(self, work: Callable[[Options], T], options: Options, inbox: SimpleQueue[Any], fork: bool):
        self.options = options
        self.done = False
        self._work = work
        self._outcome: tuple[str, Any] = ("error", Stopped())
        self._interrupted = threading.Event()
        self._process = 0

        def deliver(kind: str, content: object) -> None:
            inbox.put((self, kind, content))

        if fork:
            self._thread = threading.Thread(target=_relay, args=(self._fork(), deliver), daemon=True)
        else:
            # Not a daemon: Python would end it inside HiGHS at exit, which aborts the process.
            self._thread = threading.Thread(target=self._serve, args=(deliver,), name=SOLVER_THREAD)
        self._thread.start()

    def result(self) -> T:
        """What the work returned. Raises what it raised, or `Stopped` if it has not finished."""
        kind, content = self._outcome
        if kind == "error":
            raise content
        result: T = content
        return result

    def ask_to_stop(self) -> None:
        self._interrupted.set()
        if self._process:
            with suppress(OSError):
                os.write(self._orders, b".")

    def end(self) -> None:
        """Kills the work if that can be done, and otherwise gives it a moment to stop."""
        self._interrupted.set()
        if self._process:
            # Work that starts other programs makes itself the leader of their process group.
            with suppress(ProcessLookupError):
                os.killpg(self._process, signal.SIGKILL)
            # A program that reaps its children itself may have got there first.
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(self._process, signal.SIGKILL)
                killer = -os.waitstatus_to_exitcode(os.waitpid(self._process, 0)[1])
                if killer in _FAULTS and self._outcome[0] == "error":
                    self._outcome = "error", CrashError("the solver crashed")
            os.close(self._orders)
            self._process = 0
        self._thread.join(GRACE)
        self.done = True

    def _take(self, kind: str, content: Any) -> None:
        if kind in ("report", "found", "log"):
            getattr(self.options, kind)(content)
        else:
            self._outcome = kind, content
            self.end()

    def _serve(self, send: Send) -> None:
        options = dataclasses.replace(
            self.options,
            interrupted=self._interrupted,
            report=lambda progress: send("report", progress),
            found=lambda point: send("found", point),
            log=self.options.log and (lambda line: send("log", line)),
        )
        try:
            send("result", self._work(options))
        except BaseException as error:
            send("error", error)

    def _fork(self) -> int:
        """Starts the child, and gives the pipe that its messages come through."""
        parent, (messages, outbox), (orders, self._orders) = os.getpid(), os.pipe(), os.pipe()
        # A terminal signals the child too, which must leave the decision to its parent.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._process = os.fork()
            if not self._process:
                self._be_child(parent, orders, outbox)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            os.close(orders)
            os.close(outbox)
        return messages

    def _be_child(self, parent: int, orders: int, outbox: int) -> NoReturn:
        """Waits for a stop, or for the parent to die. A new thread works, free of the parent's HiGHS pool."""
        try:
            stream = os.fdopen(outbox, "wb")

            def send(kind: str, content: object) -> None:
                stream.write(pickle.dumps((kind, content), pickle.HIGHEST_PROTOCOL))
                stream.flush()

            worker = threading.Thread(target=self._serve, args=(send,))
            worker.start()
            waiting = select.poll()
            waiting.register(orders, select.POLLIN)
            while os.getppid() == parent and worker.is_alive():
                if waiting.poll(1000 * GRACE) and os.read(orders, 1):
                    self._interrupted.set()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(os.getpid(), signal.SIGKILL)
            os._exit(0)


def _relay(messages: int, deliver: Send) -> None:
    with os.fdopen(messages, "rb") as stream:
        try:
            while True:
                deliver(*pickle.load(stream))
        except (EOFError, pickle.UnpicklingError):
            deliver("error", MemoryError("the solver's process was ended by the system"))
        except Exception as error:
            deliver("error", error)


class Jobs:
    """Jobs under one time limit. Use it in a `with` block, whose end ends them all."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._inbox: SimpleQueue[tuple[Job[Any], str, Any]] = SimpleQueue()
        self._jobs: list[Job[Any]] = []
        self._deadline = math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for job in self.running:
            job.ask_to_stop()
        for job in self.running:
            job.end()

    @property
    def running(self) -> list[Job[Any]]:
        self._jobs = [job for job in self._jobs if not job.done]
        return self._jobs

    @property
    def is_overdue(self) -> bool:
        """Whether the jobs have been asked to stop, and their moment has passed."""
        return time.monotonic() >= self._deadline

    def start(
        self, work: Callable[[Options], T], options: Options | None = None, fork: bool = True
    ) -> Job[T]:
        """The work gets a copy of the options, whose `report`, `found` and `log` reach the caller's.

        Its result must pickle, and it must not count on changing any of the caller's objects.
        """
        job = Job(work, options or self._options, self._inbox, fork and can_fork())
        self._jobs.append(job)
        return job

    def finished(self, seconds: float = math.inf) -> Iterator[Job[Any]]:
        """Each job that ends within this time. At a limit all are asked to stop, and get a moment."""
        until = time.monotonic() + seconds
        while self.running and (left := min(until, self._deadline) - time.monotonic()) > 0:
            if self._deadline == math.inf and self._options.should_stop():
                self._deadline = time.monotonic() + GRACE
                for job in self.running:
                    job.ask_to_stop()
            try:
                job, kind, content = self._inbox.get(timeout=min(TICK, left))
            except Empty:
                continue
            if not job.done:
                job._take(kind, content)
                if job.done:
                    yield job


def can_fork() -> bool:
    """A fork can hang while another thread is inside BLAS, as one may be where solves run on many threads."""
    return sys.platform == "linux" and threading.current_thread() is threading.main_thread()


def stoppable(work: Callable[[Options], T], options: Options, *, fork: bool = True) -> T:
    """The result of `work(options)` as a job. Raises `Stopped` if it did not return soon after a limit."""
    with Jobs(options) as jobs:
        job = jobs.start(work, fork=fork)
        next(jobs.finished(), None)
    return job.result()
