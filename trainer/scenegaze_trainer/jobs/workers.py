"""Runs a job on every shard: on this machine's cores, or on a Dask cluster."""

import asyncio
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from scenegaze.base.errors import ScenegazeError

T = TypeVar("T")
_CONNECT_S = 15


@dataclass(frozen=True)
class Workers:
    executor: Executor
    slots: int

    def map(self, job: Callable[..., T], arguments: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """Results in order, so that sums do not depend on who finishes first. Only a few jobs run
        ahead of the reader, so that memory does not grow with the data."""
        running: deque[Future[T]] = deque()
        for args in arguments:
            running.append(self.executor.submit(job, *args))
            if len(running) > self.slots:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def open_workers(scheduler: str | None = None) -> Iterator[Workers]:
    # BLAS's own threads would only spin against the workers.
    with threadpool_limits(1), _open(scheduler) as workers:
        yield workers


@contextmanager
def _open(scheduler: str | None) -> Iterator[Workers]:
    if scheduler is None:
        ours = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        cores = min(ours, 32)  # each holds a shard's crops
        with ThreadPoolExecutor(cores) as executor:  # the kernels release the GIL
            yield Workers(executor, cores)
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ScenegazeError('--scheduler needs Dask: pip install ".[cluster]"') from None
    try:
        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ScenegazeError(f"no Dask scheduler answers at {scheduler} ({error})") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_S)
        except Exception:  # the timeout's class differs between releases
            raise ScenegazeError(f"{scheduler} has no workers; start `dask worker`") from None
        try:
            # Jobs keep no state, so Dask can rerun those of a worker that dies.
            yield Workers(client.get_executor(pure=False), 2 * sum(client.nthreads().values()))
        except (KilledWorker, CancelledError, asyncio.CancelledError) as error:
            raise ScenegazeError(
                f"the cluster at {scheduler} failed ({type(error).__name__}); see its logs, then "
                "run the same command to resume"
            ) from None
        except FileNotFoundError as error:
            raise ScenegazeError(
                f"{error.filename} was not found; every worker must see the data and the "
                "bundle's folder at the same paths"
            ) from None
