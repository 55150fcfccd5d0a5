"""Tries models on all cores. A process that is lost costs only a second try of its model."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from threading import Lock

from onnxc.fuzzing.trial import Plan, Report, try_model
from onnxc.running import adapters
from onnxc.running.requests import ONNXRUNTIME, REFERENCE, is_built_in
from onnxc.support.processes import Child, Lost, Parent, core_count

_START_SECONDS = 120
_AHEAD_PER_CORE = 8


class Pool:
    """Each process runs the backend itself, which is quick, but cannot say what crashed or hung."""

    def __init__(self, plan: Plan, seconds: float | None) -> None:
        self._plan = plan._replace(how=plan.how._replace(worker=None))
        self._seconds, self._cores = seconds or None, core_count()
        self._threads = ThreadPoolExecutor(self._cores)
        self._idle: SimpleQueue[Child | None] = SimpleQueue()
        self._children: set[Child] = set()
        self._lock, self._is_closed = Lock(), False
        for _ in range(self._cores):
            self._idle.put(None)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._is_closed = True
            for child in self._children:
                child.stop()

    def reports(
        self, seeds: Iterable[int], is_spared: Callable[[int], bool]
    ) -> Iterator[tuple[int, Report | None]]:
        """In the seeds' order. None is for one that was spared, or whose process was lost."""
        pending = deque[tuple[int, Future[Report | None]]]()
        for seed in seeds:
            pending.append((seed, self._threads.submit(self._try, seed, is_spared)))
            if len(pending) > _AHEAD_PER_CORE * self._cores:
                first, future = pending.popleft()
                yield first, future.result()
        yield from ((seed, future.result()) for seed, future in pending)

    def _try(self, seed: int, is_spared: Callable[[int], bool]) -> Report | None:
        child = self._idle.get()
        try:
            if is_spared(seed):
                return None
            if child is None or not child.is_alive:
                child = self._started(in_place_of=child)
            child.send(seed)
            report: Report = child.receive(self._seconds)
            return report
        except Lost:
            return None
        finally:
            self._idle.put(child)

    def _started(self, in_place_of: Child | None) -> Child:
        with self._lock:
            if self._is_closed:
                raise Lost(False, 0)
            child = Child(__name__, is_quiet=True)
            self._children = {each for each in self._children if each is not in_place_of} | {child}
        child.send(self._plan)
        child.receive(_START_SECONDS)
        return child


def serve() -> None:
    parent = Parent()
    plan = parent.receive()
    own = [] if is_built_in(plan.how.backend) else [plan.how.backend]
    for backend in (ONNXRUNTIME, REFERENCE, *own):
        adapters.load(backend)
    parent.send(None)
    while True:
        parent.send(try_model(parent.receive(), plan))
