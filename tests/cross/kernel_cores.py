"""Cores that real arm kernels write. Unlike qemu's, they have files, build-ids and a siginfo."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from cores import build, need, run
from cores.chain import NO_TABLES, assert_all_exact, build_chain, recorded
from cores.emulated import compiler, sysroot
from product import module_of, report

HERE = Path(__file__).resolve().parent
ENDINGS = ["fault", "abort", "null-call", "handler", "alternate-stack", "threads"]
SIGNED = ("-O2", "-mbranch-protection=standard")
GUESTS = {
    "aarch64": dict(
        kernel="arm64",
        cpu="max,pauth-impdef=on",
        loader="ld-linux-aarch64.so.1",
        builds={"tables": SIGNED, "bare": (*SIGNED, *NO_TABLES)},
    ),
    "arm": dict(
        kernel="armhf",
        cpu="cortex-a15",
        loader="ld-linux-armhf.so.3",
        builds={"tables": ("-O2", "-funwind-tables"), "bare": ("-O2", "-marm")},
    ),
}


def make_root(root, machine):
    guest = GUESTS[machine]
    build(root / "init", HERE / "init.c", cc=compiler(machine), flags=("-O2",))
    for name, flags in guest["builds"].items():
        build_chain(root / name, cc=compiler(machine), flags=flags)
    (root / "lib").mkdir()
    for library in (guest["loader"], "libc.so.6", "libgcc_s.so.1"):
        shutil.copy(Path(sysroot(machine), "lib", library), root / "lib")
    jobs = (f"/{name} {ending}\n" for name in guest["builds"] for ending in ENDINGS)
    (root / "jobs").write_text("".join(jobs))


def boot(root, machine):
    """What the guest prints."""
    archive = root.with_name("initramfs")
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    run("cpio", "--create", "--format=newc", "--file", archive, input=names, cwd=root)
    kernel = Path(os.environ["CROSS_CACHE"], GUESTS[machine]["kernel"], "vmlinuz")
    command = [
        *(need(f"qemu-system-{machine}"), "-M", "virt", "-cpu", GUESTS[machine]["cpu"]),
        *("-m", "256", "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio"),
        *("-no-reboot", "-kernel", kernel, "-initrd", archive),
        *("-append", "console=ttyAMA0 loglevel=1 panic=-1 cryptomgr.notests"),
    ]
    console = run(*command, stdin=subprocess.DEVNULL, timeout=900)
    assert "\ndone\n" in console, console[-2000:]
    return console


def decode_core(text):
    core = bytearray(int(re.search(r"^size (\d+)$", text, re.MULTILINE)[1]))
    for offset, digits in re.findall(r"^piece (\d+) (\w+)$", text, re.MULTILINE):
        core[int(offset) : int(offset) + len(digits) // 2] = bytes.fromhex(digits)
    return core


@pytest.fixture(scope="module", params=GUESTS)
def crashes(request, tmp_path_factory):
    """The report and the recorded chains, by program and ending."""
    root = tmp_path_factory.mktemp(request.param) / "root"
    make_root(root, request.param)
    found = {}
    for job in boot(root, request.param).split("\njob /")[1:]:
        name, ending = job.split(maxsplit=2)[:2]
        core = root.with_name(f"{name}-{ending}.core")
        core.write_bytes(decode_core(job))
        found[name, ending] = report(core, "--sysroot", root), recorded(job)
    return found


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("name", ["tables", "bare"])
def test_every_stack_is_exact(crashes, name, ending):
    parsed, chains = crashes[name, ending]
    assert_all_exact(parsed, chains, mask=~1)
    assert module_of(parsed, name)["build_id"] and module_of(parsed, "libc.so.6")["build_id"]
    assert parsed["warnings"] == []


@pytest.mark.parametrize("ending", ["fault", "handler", "alternate-stack"])
def test_the_first_fault_is_the_cause(crashes, ending):
    crash = crashes["tables", ending][0]["crash"]
    assert (crash["access"], crash["address"]) == ("write", "0x0")
    assert crash["signature"].startswith("null-dereference | innermost | with_switch")


def test_a_null_call_is_a_bad_jump(crashes):
    assert crashes["bare", "null-call"][0]["crash"]["cause"] == "bad-jump"


def test_return_addresses_were_signed_where_they_can_be(crashes):
    parsed, _ = crashes["tables", "fault"]
    core, machine = Path(parsed["core"]["path"]), parsed["core"]["architecture"]
    has_mask = "NT_ARM_PAC_MASK" in run("readelf", "--notes", core)
    assert has_mask == (machine == "aarch64")
    # A signature fills the top two bytes, which are otherwise zero.
    returns = (int(frame["pc"], 16) for frame in parsed["threads"][0]["frames"][1:10])
    signed = (re.escape(pc.to_bytes(6, "little")) + rb"[^\0]" for pc in returns)
    assert bool(re.search(b"|".join(signed), core.read_bytes())) or not has_mask
