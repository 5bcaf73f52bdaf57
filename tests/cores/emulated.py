"""Cores of other architectures, from qemu-user."""

import subprocess

from cores import allow_cores, need
from cores.gdbstub import run_to_core

# By qemu's name for each, which is corewalk's too.
TARGETS = {
    "aarch64": "aarch64-linux-gnu",
    "arm": "arm-linux-gnueabihf",
    "riscv64": "riscv64-linux-gnu",
    "ppc64le": "powerpc64le-linux-gnu",
    "s390x": "s390x-linux-gnu",
}


def compiler(machine):
    return f"{TARGETS[machine]}-gcc"


def sysroot(machine):
    return f"/usr/{TARGETS[machine]}"


def crash_emulated(machine, folder, *command, env=None):
    """The core, and what the program printed."""
    folder.mkdir(exist_ok=True)
    emulator = [need(f"qemu-{machine}"), "-L", sysroot(machine), "-s", str(256 << 10)]
    options = dict(
        cwd=folder,
        env=env or {},
        preexec_fn=lambda: allow_cores(dump_filter=0),  # keeps qemu's own core small
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    if machine == "riscv64":
        output = run_to_core(emulator, command, folder / "qemu_stub.core", **options)
    else:
        output = subprocess.run([*emulator, *command], timeout=300, **options).stdout
    (core,) = folder.glob("qemu_*.core")
    return core, output.decode()
