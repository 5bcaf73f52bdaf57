"""Stacks on the architectures that this machine emulates. test_unwind.py has its own two."""

import shutil

import pytest

from cores.chain import NO_TABLES, assert_all_exact, build_chain, recorded
from cores.emulated import TARGETS, compiler, crash_emulated, sysroot
from product import report

ENDINGS = ["fault", "abort", "null-call", "handler", "alternate-stack", "threads"]
BUILDS = {
    "O0": ("-O0", "-g"),
    "O2": ("-O2", "-fasynchronous-unwind-tables"),
    "bare": ("-O2", *NO_TABLES),
    "bare-stripped": ("-O2", *NO_TABLES, "-s"),
    "bare-stripped-static-Os": ("-Os", *NO_TABLES, "-s", "-static"),
}
# What only one architecture has.
SPECIAL_BUILDS = [
    ("aarch64", ("-O2", "-mbranch-protection=standard")),
    ("arm", ("-O2", "-marm", "-funwind-tables")),
    ("arm", ("-O2", "-marm", "-s")),
    ("riscv64", ("-O2", "-msave-restore", "-mno-relax", *NO_TABLES)),
    ("ppc64le", ("-O2", "-mcpu=power10", *NO_TABLES)),
    ("s390x", ("-O2", "-march=z13", "-mbackchain", *NO_TABLES, "-s")),
]
CPUS = {"ppc64le": {"QEMU_CPU": "power10"}}


def emulated_report(machine, program, ending):
    folder = program.with_name(ending)
    core, output = crash_emulated(machine, folder, program, ending, env=CPUS.get(machine))
    parsed = report(core, "--exe", program, "--sysroot", sysroot(machine))
    shutil.rmtree(folder)
    return parsed, recorded(output)


def assert_exact_for_each_ending(folder, machine, flags):
    program = build_chain(folder / "chain", cc=compiler(machine), flags=flags)
    for ending in ENDINGS:
        parsed, chains = emulated_report(machine, program, ending)
        assert parsed["core"]["architecture"] == machine
        assert_all_exact(parsed, chains, named="-s" not in flags, mask=~1)


@pytest.mark.parametrize("kind", BUILDS)
@pytest.mark.parametrize("machine", TARGETS)
def test_every_stack_is_exact(tmp_path, machine, kind):
    assert_exact_for_each_ending(tmp_path, machine, BUILDS[kind])


@pytest.mark.parametrize(("machine", "flags"), SPECIAL_BUILDS, ids=str)
def test_special_code_is_exact(tmp_path, machine, flags):
    assert_exact_for_each_ending(tmp_path, machine, flags)
