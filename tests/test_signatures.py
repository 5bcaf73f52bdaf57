"""One bug keeps its fingerprint, and different bugs get different ones."""

import sys

import pytest

import cores
from diagnosed import blamed, builder, diagnose, has

VARIANTS = {
    "gcc-O0": ("g++", "-O0", "-g"),
    "gcc-O2": ("g++", "-O2", "-g"),
    "gcc-revised": ("g++", "-O3", "-flto", "-DREVISED"),
    "clang-O0": ("clang++", "-O0"),
    "clang-O2": ("clang++", "-O2", "-g"),
    "static": ("g++", "-O2", "-static"),
    "stripped": ("g++", "-O2", "-s"),
    "stripped-revised": ("g++", "-O2", "-s", "-DREVISED"),
    "static-stripped": ("g++", "-O2", "-s", "-static"),
}
SIGNATURES = {
    "first_twin": "null-dereference | first_twin | main",
    "second_twin": "null-dereference | second_twin | main",
    "other_caller": "null-dereference | first_twin | other_caller | main",
    "descend 0": "null-dereference | descend | main",
    "check 1": "assertion | check | main | which != 1",
    "check 2": "assertion | check | main | which != 2",
    "give_up": "abort | give_up | main",
    "give_in": "abort | give_in | main",
    "with_lambda": "null-dereference | with_lambda::{lambda} | call | with_lambda",
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return builder(tmp_path_factory, "bugs.cpp", VARIANTS)


def fingerprints(executable):
    return [diagnose(executable, *bug.split())["crash"]["fingerprint"] for bug in SIGNATURES]


def documented_fingerprint(signature):
    value = 0xCBF29CE484222325
    for byte in f"1\n{signature}".encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:016x}"


@pytest.mark.parametrize("variant", [name for name in VARIANTS if "stripped" not in name])
def test_every_build_signs_a_bug_alike(program, variant):
    for bug, signature in SIGNATURES.items():
        parsed = diagnose(program(variant), *bug.split())
        has(parsed, signature=signature, fingerprint=documented_fingerprint(signature))
        has(parsed, signature_version=1)


@pytest.mark.parametrize("depth", ["1", "2", "5000"])
def test_depth_of_a_recursion_does_not_matter(program, depth):
    has(diagnose(program("gcc-O2"), "descend", depth), signature=SIGNATURES["descend 0"])


def test_frames_shown_do_not_matter(program):
    parsed = diagnose(program("gcc-O2"), "descend", "50", options=["--max-frames", "2"])
    has(parsed, signature=SIGNATURES["descend 0"])


@pytest.mark.parametrize("variant", ["stripped", "static-stripped"])
def test_stripped_bugs_differ_and_repeat(program, variant):
    found = fingerprints(program(variant))
    assert len(set(found)) == len(found)
    assert fingerprints(program(variant)) == found


def test_stripped_bugs_survive_a_rebuild_that_moves_them(program):
    assert fingerprints(program("stripped")) == fingerprints(program("stripped-revised"))


def test_debuginfo_of_libc_does_not_matter(program, tmp_path):
    libc = cores.run("gcc", "-print-file-name=libc.so.6").strip()
    links = ["-R", ".note.gnu.build-id", "-R", ".gnu_debuglink"]
    cores.run("objcopy", *links, libc, tmp_path / "libc.so.6")
    for bug in ["check 1", "give_up"]:
        parsed = diagnose(program("gcc-O2"), *bug.split(), env={"LD_LIBRARY_PATH": str(tmp_path)})
        assert parsed["threads"][0]["frames"][0]["line"] is None
        has(parsed, signature=SIGNATURES[bug])


def test_python_bugs_through_one_c_function_differ(tmp_path):
    (tmp_path / "python").symlink_to(sys.executable)
    script = tmp_path / "job.py"
    script.write_text(
        "import os, sys\ndef load(): os.abort()\ndef save(): os.abort()\nglobals()[sys.argv[1]]()\n"
    )
    for name in ["load", "save"]:
        parsed = diagnose(tmp_path / "python", script, name)
        assert parsed["crash"]["signature"].endswith(f"job.py:{name} | job.py:<module>")
        assert blamed(parsed)["function"] == name
