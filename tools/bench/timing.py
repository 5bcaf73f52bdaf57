"""Runs commands under the stopwatch."""

import os
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .making import PROGRAMS, Failure, Word, compile_c

LIMIT_SECONDS = 60
MOST_RUNS = 15
# No further run of a command starts once its runs have taken this long.
PATIENCE_SECONDS = 0.4


@dataclass(frozen=True)
class Job:
    """A command, and what its output must hold to show that it did the work."""

    command: Sequence[Word]
    evidence: str = ""
    piped: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    # Starts the stopwatch, so it is not timed.
    launcher: Sequence[Word] = ()
    statuses: Sequence[int] = (0,)
    limit: int = LIMIT_SECONDS


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mib: float
    finished: bool


class Timer:
    def __init__(self, scratch: Path, cpu_time: bool) -> None:
        self.scratch = scratch
        self.cache = scratch / "cache"
        self.output = scratch / "output"
        self.cpu_time = cpu_time
        self.stopwatch = compile_c(scratch / "stopwatch", PROGRAMS / "stopwatch.c")

    def once(self, job: Job) -> Timing:
        result = self.scratch / "result"
        command = [*job.launcher, self.stopwatch, result, str(job.limit), *job.command]
        if job.piped:
            command = ["sh", "-c", 'cat "$0" | "$@"', job.piped, *command]
        env = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": str(self.cache), **job.env}
        with self.output.open("wb") as output:
            errors = subprocess.run(
                command,
                env=env,
                cwd=self.scratch,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                check=True,
            ).stderr
        wall, cpu, peak_kib, wait_status = result.read_text().split()
        status = os.waitstatus_to_exitcode(int(wait_status))
        finished = status != -signal.SIGKILL
        if finished and status not in job.statuses:
            raise Failure(f"{job.command[0]} ended with status {status}: {errors[-300:]!r}")
        seconds = float(cpu if self.cpu_time and finished else wall)
        return Timing(seconds, int(peak_kib) / 1024, finished)

    def repeated(
        self, job: Job, prepare: Callable[[], object] = lambda: None, fewest: int = 1
    ) -> Timing:
        """The median time and the highest peak. The last run's output is left in `output`."""
        runs: list[Timing] = []
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(runs) < fewest or (len(runs) < MOST_RUNS and time.monotonic() < deadline):
            prepare()
            runs.append(self.once(job))
            if not runs[-1].finished:
                return runs[-1]
        if job.evidence.encode() not in self.output.read_bytes():
            raise Failure(f"the output lacks {job.evidence!r}")
        median = statistics.median(run.seconds for run in runs)
        return Timing(median, max(run.peak_mib for run in runs), finished=True)

    def settled(self, job: Job) -> Timing:
        """Follows an untimed run, which fills the kernel's cache and corewalk's."""
        self.once(job)
        return self.repeated(job)

    def empty_cache(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)

    def cold(self, job: Job, fewest: int = 1) -> Timing:
        return self.repeated(job, self.empty_cache, fewest)

    def warm(self, job: Job, earlier: Job, fewest: int = 1) -> Timing:
        """Each run finds only what `earlier` left in the cache."""

        def prepare() -> None:
            self.empty_cache()
            self.once(earlier)

        return self.repeated(job, prepare, fewest)
