"""Prints how often code analysis agrees with the unwind tables of system binaries.

Each binary is loaded into a real process first, so that its GOT and its jump tables are filled.
"""

import argparse
import os
import resource
import subprocess
import tempfile
from pathlib import Path

from cores import emulated

VERDICTS = ["agrees", "differs", "differs-in-doubt", "no-answer"]
ENVIRONMENT = {"PATH": os.defpath, "LD_BIND_NOW": "1"}


def core_at_exit(folder: Path, *command: str) -> Path:
    core = folder / f"{Path(command[0]).name}.core"
    steps = ["catch syscall exit_group", "run", f"generate-core-file {core}"]
    script = [word for step in steps for word in ("-ex", step)]
    gdb = ["gdb", "-nx", "-batch", "-readnever", *script, "--args", *command]
    subprocess.run(gdb, env=ENVIRONMENT, capture_output=True, check=True)
    return core


def build(program: Path, statement: str, *compiler: str) -> str:
    source = f"#include <stdlib.h>\nint main(void) {{ {statement}; }}"
    subprocess.run([*compiler, "-xc", "-", "-o", program], input=source.encode(), check=True)
    return str(program)


def emulated_core(folder: Path, name: str) -> Path:
    program = build(folder / f"{name}.exe", "abort()", emulated.compiler(name))
    core: Path = emulated.crash_emulated(name, folder / name, program, env=ENVIRONMENT)[0]
    return core.rename(folder / f"{name}.core")


def count(tool: str, core: Path, module: str, mode: str, stride: int, sysroot: str) -> list[int]:
    places = {"SYSROOT": sysroot, "EXECUTABLE": str(core.with_suffix(".exe"))} if sysroot else {}
    output = subprocess.check_output([tool, core, module, mode, str(stride)], env=places)
    lines = output.decode().splitlines()
    Path(tool).with_name(f"disagreements-{core.stem}-{module}-{mode}.txt").write_bytes(output)
    return [int(line.split()[2]) for line in lines if line.startswith("total")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", help="compare_rules; the disagreements are left beside it")
    parser.add_argument("--stride", type=int, default=1, help="take every Nth function")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        gdb = core_at_exit(folder, "/usr/bin/gdb", "--version")
        narrow = core_at_exit(folder, build(folder / "i386", "exit(0)", "gcc", "-m32"))
        rows = [("x86_64", gdb, name, "") for name in ("libc.so", "libstdc++", "libpython3")]
        rows.append(("i386", narrow, "libc.so", ""))
        for name in emulated.TARGETS:
            rows.append((name, emulated_core(folder, name), "libc.so", emulated.sysroot(name)))
        print("| Binary | Symbols | Call sites |", " | ".join(VERDICTS), "|")
        print("|---" * (3 + len(VERDICTS)) + "|")
        for name, core, module, sysroot in rows:
            for mode, label in (("symbols", "as installed"), ("stripped", "none")):
                counts = count(options.tool, core, module, mode, options.stride, sysroot)
                shares = " | ".join(f"{part / sum(counts):.2%}" for part in counts)
                print(f"| {name} {module} | {label} | {sum(counts):,} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
