"""Each input form, output format and feature, through the interface that users reach it by."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from . import real_programs, workloads
from .making import Failure, Word
from .table import ALL_AS_JSON, Bench, Table, cost, duration, search_options
from .timing import Job

FORMATS_OF_ONE = ["text", "json", "sentry", "sentry-envelope"]
FORMATS_OF_MANY = ["text", "json", "ndjson", "junit", "markdown", "html"]
# An inlined function of server.c, which only a report that used its debuginfo names.
INLINED = "authorize"
DEBUGINFOD_PORT = 8002


def stored(bench: Bench, *arguments: Word) -> Path:
    """Saves what corewalk prints, to be read as a stored report."""
    bench.timer.once(bench.job(*arguments))
    return bench.timer.output.replace(bench.timer.scratch / "stored")


def inputs(bench: Bench) -> Table:
    get = bench.workloads.get

    def alone(tool: str, path: Path) -> str:
        return duration(bench.timer.repeated(Job([tool, "-t", path])))

    def file_and_pipe(path: Path, *options: Word, evidence: str = INLINED) -> list[str]:
        jobs = [
            bench.job(*options, path, evidence=evidence),
            bench.job(*options, "-", evidence=evidence, piped=path),
        ]
        return [cost(bench.timer.settled(job)) for job in jobs]

    def core(name: str, tool: str | None) -> list[str]:
        small, large = (get(workloads.every_form, heap) / name for heap in (0, 200))
        return [*file_and_pipe(small), *file_and_pipe(large), alone(tool, large) if tool else ""]

    def real(make: Callable[[], Path]) -> list[str]:
        original = make()
        core = get(workloads.archived, original) / "crash"
        options = search_options(original)
        return ["", "", *file_and_pipe(core, *options, evidence=".c:"), alone("zstd", core)]

    def report() -> list[str]:
        cells = []
        for folder in (get(workloads.server), get(workloads.server, threads=2000)):
            cells += file_and_pipe(stored(bench, *ALL_AS_JSON, folder / "crash"))
        return [*cells, ""]

    return Table(
        "inputs",
        ["Input", "Small, file", "Small, pipe", "Large, file", "Large, pipe", "Its own tool"],
        {
            "plain": partial(core, "crash", None),
            "gcore": partial(core, "crash.gcore", None),
            **{tool: partial(core, f"crash.{tool}", tool) for tool in workloads.COMPRESSORS},
            "zstd, java": partial(real, lambda: get(real_programs.java)),
            "zstd, ceph": partial(real, lambda: get(real_programs.ceph)),
            "zstd, 1,000 Python threads": partial(real, lambda: get(real_programs.python, 1000)),
            "stored report": report,
        },
    )


def formats(bench: Bench) -> Table:
    get = bench.workloads.get

    def measure(options: list[str], *folders: Path) -> list[str]:
        jobs = [bench.job(*options, folder / "crash", evidence=INLINED) for folder in folders]
        return [cost(bench.timer.settled(job)) for job in jobs]

    def one(name: str) -> list[str]:
        folders = get(workloads.server), get(workloads.server, threads=2000)
        return measure(["--format", name], *folders)

    def many(name: str) -> list[str]:
        folders = get(workloads.batch, 1000), get(workloads.server, threads=2000)
        return measure(["triage", "--format", name], *folders)

    return Table(
        "formats",
        ["Format", "A small core, or 1,000 for triage", "A core of 2,000 threads"],
        {
            **{name: partial(one, name) for name in FORMATS_OF_ONE},
            **{f"triage {name}": partial(many, name) for name in FORMATS_OF_MANY},
        },
    )


def cold_and_warm(bench: Bench, job: Job) -> list[str]:
    bench.timer.once(job)
    return [cost(bench.timer.cold(job)), cost(bench.timer.repeated(job))]


@contextmanager
def debuginfod(served: Path) -> Iterator[list[Word]]:
    """Serves a folder in a network namespace of its own. Yields the command that enters it."""
    script = f'ip link set lo up && exec debuginfod -d :memory: -p {DEBUGINFOD_PORT} -F "$0"'
    with subprocess.Popen(
        ["unshare", "--map-root-user", "--net", "env", "-u", "DEBUGINFOD_URLS"]
        + ["sh", "-c", script, str(served)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as server:
        try:
            # Until it speaks, the process may still be in this machine's namespace.
            if not server.stdout or not any(b"started http" in line for line in server.stdout):
                raise Failure("debuginfod did not start in a namespace of its own")
            yield ["nsenter", f"--target={server.pid}", "--user", "--net", "--preserve-credentials"]
        finally:
            server.kill()


def downloading(bench: Bench) -> list[str]:
    folder = bench.workloads.get(workloads.moved, 10_000)
    env = {
        "DEBUGINFOD_URLS": f"http://127.0.0.1:{DEBUGINFOD_PORT}",
        "DEBUGINFOD_CACHE_PATH": str(bench.timer.cache / "downloads"),
    }
    with debuginfod(folder / "tree/0/0") as launcher:
        job = replace(bench.job(folder / "crash", evidence=INLINED), env=env, launcher=launcher)
        for _ in range(50):
            try:
                return cold_and_warm(bench, job)
            except Failure:
                time.sleep(0.1)  # The server is still indexing.
        return cold_and_warm(bench, job)


def option_jobs(bench: Bench) -> dict[str, Callable[[], Job]]:
    get = bench.workloads.get

    def variables(folder: Path) -> Job:
        options = [*ALL_AS_JSON, "--variables", *search_options(folder)]
        return bench.job(*options, folder / "crash", evidence='"value"')

    def search(tree: str) -> Job:
        folder = get(workloads.moved, 100_000)
        return bench.job("--search", folder / tree, folder / "crash", evidence=INLINED)

    def sysroot(folder: Path, tables: bool) -> Job:
        root = get(workloads.sysroot, folder, tables) / "root"
        trust = '"cfi"' if tables else '"code-analysis"'
        return bench.job(*ALL_AS_JSON, "--sysroot", root, folder / "crash", evidence=trust)

    return {
        "`--variables`, small": lambda: variables(get(workloads.server)),
        "`--variables`, threads": lambda: variables(get(workloads.server, threads=2000)),
        "`--variables`, python": lambda: variables(get(real_programs.python, 16)),
        "`--variables`, ceph": lambda: variables(get(real_programs.ceph)),
        "`--search`, 100,000 files": lambda: search("tree"),
        "`--search`, 100,000 files, program renamed": lambda: search("renamed"),
        "`--sysroot`, python": lambda: sysroot(get(real_programs.python, 16), True),
        "Code analysis, python": lambda: sysroot(get(real_programs.python, 16), False),
        "Code analysis, java": lambda: sysroot(get(real_programs.java), False),
        "Code analysis, ceph": lambda: sysroot(get(real_programs.ceph), False),
    }


def runtime_jobs(bench: Bench) -> dict[str, Callable[[], Job]]:
    get = bench.workloads.get

    def jit(registry: str) -> Job:
        core = get(workloads.jit, registry, 100_000) / "crash"
        return bench.job(*ALL_AS_JSON, core, evidence='"enter"')

    def perf_map() -> Job:
        folder = get(workloads.jit, "none", 100_000)
        return bench.job("--perf-map", folder / "perf.map", folder / "crash", evidence="generated")

    def python() -> Job:
        return bench.job(get(real_programs.python, 1000) / "crash", evidence="nest")

    def go() -> Job:
        folder = get(real_programs.go, "-s")
        return bench.job(folder / "crash", evidence="checker.go")

    return {
        **{f"100,000 JIT procedures, {name}": partial(jit, name) for name in workloads.JIT_TABLES},
        "`--perf-map`, 100,000 lines": perf_map,
        "Python frames, 1,000 threads": python,
        "Go frames, stripped": go,
    }


def command_jobs(bench: Bench) -> dict[str, Callable[[], Job]]:
    get = bench.workloads.get

    def baseline() -> Job:
        cores = get(workloads.batch, 100) / "crash"
        known = stored(bench, "triage", "--format", "json", cores)
        return bench.job("triage", "--baseline", known, "--fail-on", "new", cores, evidence=INLINED)

    def crashing() -> Job:
        command: list[Word] = ["sh", "-c", '"$0" || true', get(workloads.server) / "program"]
        return bench.job("run", "--", *command, evidence=INLINED)

    def in_large_tree() -> Job:
        tree = get(workloads.moved, 100_000) / "tree"
        return replace(bench.job("run", "--", "true"), launcher=["env", "-C", tree])

    return {
        "`triage --baseline`, 100 cores": baseline,
        "`triage`, 100,000 files that are not cores": lambda: bench.job(
            "triage", get(workloads.moved, 100_000) / "tree"
        ),
        "`run`, a program that crashes": crashing,
        "`run -- true`, above 100,000 files": in_large_tree,
        "`doctor`": lambda: bench.job("doctor", evidence="test crash"),
    }


def features(bench: Bench) -> Table:
    def measure(make: Callable[[], Job]) -> list[str]:
        return cold_and_warm(bench, make())

    jobs = {**option_jobs(bench), **runtime_jobs(bench), **command_jobs(bench)}
    return Table(
        "features",
        ["Feature", "Cold", "Warm"],
        {
            **{name: partial(measure, make) for name, make in jobs.items()},
            "debuginfod": partial(downloading, bench),
        },
    )
