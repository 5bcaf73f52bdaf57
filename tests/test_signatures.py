"""One bug keeps its fingerprint, and different bugs get different ones."""

import json
import re
import sys

import pytest

import cores
from diagnosed import blamed, builder, diagnose, has
from made_reports import save, triage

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


def test_a_run_of_nameless_frames_is_one_label(program):
    signature = diagnose(program("static-stripped"), "give_up")["crash"]["signature"]
    assert re.fullmatch(r"abort \| #[0-9a-f]{8} \(\d+ frames\)", signature)


@pytest.mark.parametrize("cc", cores.COMPILERS)
def test_source_fingerprint_sees_through_the_optimiser(tmp_path, cc):
    plain = cores.build(tmp_path / "plain", "inlined_bugs.c", flags=["-O0"])
    flags = ["-O2", "-g", "-D_FORTIFY_SOURCE=2"]
    optimised = cores.build(tmp_path / "optimised", "inlined_bugs.c", cc=cc, flags=flags)
    found = set()
    for bug in ["clear", "write", "tail", "print"]:
        known, parsed = diagnose(plain, bug), diagnose(optimised, bug)
        assert parsed["crash"]["fingerprint"] != known["crash"]["fingerprint"]
        has(parsed, source_fingerprint=known["crash"]["fingerprint"])
        found.add(parsed["crash"]["source_fingerprint"])
        for old, new in [(known, parsed), (parsed, known)]:
            baseline = save(tmp_path / "baseline", json.loads(triage(tmp_path, [old], "json")))
            triage(tmp_path, [new], "json", "--baseline", baseline, "--fail-on", "new", status=0)
    assert len(found) == 4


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
        has(parsed, signature=f"abort | job.py:{name} | job.py:<module>")
        assert blamed(parsed)["function"] == name
