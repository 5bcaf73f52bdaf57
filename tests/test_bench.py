"""The benchmark still runs, and notices a corewalk that skips its work. No speed is asserted."""

import subprocess
import sys
from pathlib import Path

import pytest

import cores
from product import COREWALK

pytestmark = cores.needs_kernel_cores


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    cores.need("eu-stack")
    return tmp_path_factory.mktemp("bench")


def bench(folder, program, pattern):
    command = [sys.executable, "-B", "-m", "tools.bench", "--corewalk", program, pattern]
    return subprocess.run(
        [*command, "--folder", folder, "--peers", "/usr"],
        cwd=Path(__file__).resolve().parents[1],
        capture_output=True,
        text=True,
    )


@pytest.fixture
def idler(tmp_path):
    program = tmp_path / "idler"
    program.write_text("#!/bin/sh\necho '{\"threads\": []}'\n")
    program.chmod(0o755)
    return program


def test_corewalk_has_the_frames_of_its_peer(folder):
    done = bench(folder, COREWALK, "standard/small")
    assert done.stdout.endswith("| 100% |\n"), done.stderr


def test_a_report_without_the_frames_misses_the_target(folder, idler):
    done = bench(folder, idler, "standard/small")
    assert done.stdout.endswith("| 0% (short) |\n"), done.stderr
    assert done.returncode == 1


def test_a_feature_that_left_no_trace_gets_no_figure(folder, idler):
    done = bench(folder, idler, "variables`, small")
    assert "the output lacks" in done.stderr
    assert " ms" not in done.stdout
    assert done.returncode == 1
