"""Times corewalk, and prints the figures as Markdown tables.

The exit status is 1 if a row could not be measured, or missed its target.
"""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

from . import comparison, features, growth
from .making import Failure, run
from .table import MISSED, Bench, Table, markdown_head, markdown_row, replace_block
from .timing import Timer
from .workloads import Workloads

SECTIONS = [
    comparison.standard,
    comparison.programs,
    features.inputs,
    features.formats,
    features.features,
    growth.growth,
]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--corewalk", type=Path, required=True)
    parser.add_argument("--folder", type=Path, required=True, help="where workloads are kept")
    parser.add_argument("--peers", type=Path, required=True, help="prefix of eu-stack and gdb")
    parser.add_argument("--cpu-time", action="store_true", help="steadier on a busy machine")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="rewrite its complete tables")
    parser.add_argument(
        "patterns", nargs="*", help="measure only rows whose SECTION/ROW contains one of these"
    )
    return parser.parse_args()


def describe_machine(bench: Bench) -> str:
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    eu_stack, gdb = (
        run(bench.peers / "bin" / peer, "--version").splitlines()[0].split()[-1]
        for peer in ("eu-stack", "gdb")
    )
    return (
        f"{'CPU' if bench.timer.cpu_time else 'Elapsed'} times on {len(os.sched_getaffinity(0))} "
        f"CPUs ({models[0] if models else os.uname().machine}) with {memory:.0f} GiB, at a load "
        f"average of {os.getloadavg()[0]:.1f},\nbeside eu-stack {eu_stack} and gdb {gdb}."
    )


def measure(table: Table, names: list[str]) -> list[str]:
    """Prints the table as it grows, and returns the rows that could be measured."""
    print(f"\n## {table.name}\n\n{markdown_head(table.headings)}", flush=True)
    lines = []
    for name in names:
        try:
            lines.append(markdown_row([name, *table.rows[name]()]))
            print(lines[-1], flush=True)
        except Failure as failure:
            print(f"bench: {table.name}/{name}: {failure}", file=sys.stderr)
    return lines


def measure_all(bench: Bench, patterns: list[str], page: Path | None) -> bool:
    machine = describe_machine(bench)
    print(machine)
    verdicts = []
    for table in (section(bench) for section in SECTIONS):
        names = [
            name
            for name in table.rows
            if any(pattern.lower() in f"{table.name}/{name}".lower() for pattern in patterns)
        ]
        if not names:
            continue
        lines = measure(table, names)
        verdicts.append(len(lines) == len(names) and not any(MISSED in line for line in lines))
        if page and len(lines) == len(table.rows):
            replace_block(page, table.name, "\n".join([markdown_head(table.headings), *lines]))
            replace_block(page, "machine", machine)
    if not verdicts:
        raise Failure(f"no row matches {' or '.join(patterns)}")
    return all(verdicts)


def main() -> int:
    options = parse_options()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=folder) as scratch:
            timer = Timer(Path(scratch), options.cpu_time)
            corewalk, peers = options.corewalk.resolve(), options.peers.resolve()
            bench = Bench(corewalk, peers, Workloads(folder), timer)
            return 0 if measure_all(bench, options.patterns or [""], options.update) else 1
    except Failure as failure:
        sys.exit(f"bench: {failure}")


if __name__ == "__main__":
    sys.exit(main())
