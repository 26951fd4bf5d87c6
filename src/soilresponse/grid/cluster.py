"""Running tasks on Dask workers, this machine's or a cluster's, and showing how far they are."""

import logging
import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from copy import copy
from functools import partial
from itertools import islice
from typing import Any

import dask
from dask.system import CPU_COUNT
from rich import progress
from rich.console import Console
from threadpoolctl import threadpool_limits
lazy from distributed import Client, KilledWorker, LocalCluster, Security
lazy from distributed.client import FutureCancelledError

from soilresponse.errors import InputError

LOG_LINES = 10  # judgement: for each stage, where no bar can be drawn


class Progress(ExitStack):
    """Bars on a terminal; in a log or notebook, a line for each tenth of a stage."""

    def __init__(self, shown: bool) -> None:
        super().__init__()
        console = Console(stderr=True, force_jupyter=False, quiet=not shown)
        self.note = partial(console.out, highlight=False)  # text as it is: no markup, no wrapping
        self._drawn = shown and console.file.isatty()
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=console,
            redirect_stdout=False,
        )
        self._stages: dict[str, progress.TaskID] = {}
        if self._drawn:
            self.enter_context(self._bars)

    def __call__(self, stage: str, done: int, total: int) -> None:
        if total < 2:
            return
        begun = stage not in self._stages
        if begun:
            self._stages[stage] = self._bars.add_task(stage, total=total, completed=done)
        self._bars.update(self._stages[stage], completed=done, total=total)
        if not self._drawn and (begun or done * LOG_LINES // total > (done - 1) * LOG_LINES // total):
            self.note(f"{stage}: {done} of {total}")


# Judgement.
PATIENCE_S = 120  # for a worker to appear
AHEAD = 1000  # tasks handed to the scheduler at a time

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# A tile keeps Python busy, and looking at its stack a hundred times a second slows it down.
SETTINGS = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.limit": "1h"}
# Dask always opens HTTP ports, which ask for no credentials. Without routes they serve nothing.
NO_PAGES: dict[str, list[str]] = {f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")}


class Cluster(ExitStack):
    """Workers, started when a stage first has more than one task.

    Local workers are programs of their own. Unlike those of `multiprocessing` they do not import the
    calling script, so it needs no `__main__` guard. They accept only this run's TLS credentials, which they
    get through their environment: unlike a command line, other users cannot read that.
    """

    def __init__(self, progress: Progress, scheduler: Any = None, workers: int | None = None) -> None:
        super().__init__()
        if workers is not None and (scheduler is not None or workers < 1):
            raise InputError("Give --workers, one or more, for this machine, or --scheduler for a cluster.")
        self.progress, self.workers = progress, workers or CPU_COUNT
        self._processes: list[subprocess.Popen[bytes]] = []
        self._client = None if scheduler is None else self._connect(scheduler)

    def map[Task, Outcome](
        self,
        work: Callable[[Task], Outcome],
        tasks: Sequence[Task],
        stage: str,
        *,
        done: int = 0,
        here: bool = False,
    ) -> Iterator[Outcome]:
        """`work(task)` for each task, in their order. `here` keeps them in this process."""
        here = here or not tasks or (self._client is None and min(self.workers, len(tasks)) == 1)
        outcomes = (_call(task, work) for task in tasks) if here else self._on_workers(work, tasks)
        total = done + len(tasks)
        self.progress(stage, done, total)
        for count, outcome in enumerate(outcomes, done + 1):
            self.progress(stage, count, total)
            yield outcome

    def _on_workers[Task, Outcome](
        self, work: Callable[[Task], Outcome], tasks: Sequence[Task]
    ) -> Iterator[Outcome]:
        """Arguments go inside a `partial`, which Dask does not search for tasks."""
        client = self._client = self._client or self._start(min(self.workers, len(tasks)))
        submit = partial(client.submit, pure=False, fifo_timeout=0)  # first come, first served
        shared = submit(partial(copy, work))  # sent once, as a task, so that a lost copy is made again
        waiting = (submit(partial(_call, task), shared) for task in tasks)
        try:
            running = deque(islice(waiting, AHEAD))
            while running:
                with suppress(TimeoutError):
                    running[0].exception(timeout=2)  # waits, and leaves the task's own error for `result`
                if running[0].done():
                    yield running.popleft().result()
                    running.extend(islice(waiting, 1))
                elif not self._processes:
                    client.wait_for_workers(1, timeout=PATIENCE_S)
                elif all(process.poll() is not None for process in self._processes):
                    raise OSError("no worker is left")
        except (KilledWorker, FutureCancelledError, OSError) as error:
            raise InputError(
                f"The run stopped: {error}. The same command resumes it. "
                "If memory ran out, give fewer --workers."
            ) from error

    def _connect(self, scheduler: Any) -> Any:

        if isinstance(scheduler, Client):
            return scheduler
        try:
            return self.enter_context(Client(scheduler, timeout=10, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {scheduler}. Give the address that `dask scheduler` "
                "printed, such as tcp://HOST:8786."
            ) from error

    def _start(self, count: int) -> Any:

        security = Security.temporary()
        scratch = self.enter_context(
            tempfile.TemporaryDirectory()
        )  # workers import from it, so it is private
        settings = SETTINGS | NO_PAGES | {"temporary-directory": scratch}
        self.enter_context(dask.config.set(settings))
        local = self.enter_context(
            LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                security=security,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        )
        command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", local.scheduler_address]
        command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard", "--no-nanny"]
        command += ["--nthreads=1", "--memory-limit=0", f"--death-timeout={PATIENCE_S}"]
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        settings |= {
            "distributed.comm.require-encryption": True,
            "distributed.comm.tls.ca-file": security.tls_ca_file,
            "distributed.comm.tls.worker.cert": security.tls_worker_cert,
            "distributed.comm.tls.worker.key": security.tls_worker_key,
        }
        environment |= {
            f"DASK_{key.upper().replace('.', '__').replace('-', '_')}": repr(value)
            for key, value in settings.items()
        }
        for _ in range(count):  # a worker's errors come back through Dask, so its own log can go
            process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            self._processes.append(self.enter_context(process))
            self.callback(process.kill)
        return self.enter_context(Client(local, security=security, set_as_default=False))


def _call[Task, Outcome](task: Task, work: Callable[[Task], Outcome]) -> Outcome:
    with threadpool_limits(1, "blas"):
        return work(task)
