"""What the sections share: a table whose rows are measured on demand, and its Markdown."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .making import Word
from .timing import Job, Timer, Timing
from .workloads import Workloads

ALL_AS_JSON = ("--format", "json", "--max-frames", "0")
# Follows a figure that misses its target.
MISSED = " (short)"


@dataclass(frozen=True)
class Bench:
    corewalk: Path
    peers: Path
    workloads: Workloads
    timer: Timer

    def job(self, *arguments: Word, evidence: str = "", piped: Path | None = None) -> Job:
        return Job([self.corewalk, *arguments], evidence, piped)


@dataclass(frozen=True)
class Table:
    name: str
    headings: Sequence[str]
    # From the first cell of each row to what measures the others.
    rows: dict[str, Callable[[], list[str]]]


def search_options(folder: Path) -> list[Word]:
    return ["--search", folder / "debug"] if (folder / "debug").exists() else []


def duration(timing: Timing) -> str:
    if not timing.finished:
        return f"over {timing.seconds:.0f} s"
    if timing.seconds >= 1:
        return f"{timing.seconds:.2f} s"
    return f"{timing.seconds * 1000:.{1 if timing.seconds < 0.1 else 0}f} ms"


def cost(timing: Timing) -> str:
    return duration(timing) + (f", {timing.peak_mib:.0f} MiB" if timing.finished else "")


def judged(figure: str, meets_target: bool) -> str:
    return figure if meets_target else figure + MISSED


def markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def markdown_head(headings: Sequence[str]) -> str:
    return f"{markdown_row(headings)}\n|---{'|--:' * (len(headings) - 1)}|"


def replace_block(page: Path, name: str, text: str) -> None:
    """Puts the text between the page's lines `<!-- NAME -->` and `<!-- end -->`."""
    block = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    updated, count = block.subn(lambda _: f"\n{text}\n\n", page.read_text(), count=1)
    if not count:
        raise SystemExit(f"{page} has no block named {name}")
    page.write_text(updated)
