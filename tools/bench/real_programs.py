"""Recipes for crashes of other people's code. Each fills a folder as workloads.py describes."""

import re
import shutil
from pathlib import Path

from .making import PROGRAMS, Failure, compile_c, crash, run

GOOGLETEST = Path("/usr/src/googletest/googletest")


def use_installed(folder: Path, name: str) -> Path:
    found = shutil.which(name)
    if not found:
        raise Failure(f"{name} is not installed")
    (folder / "program").symlink_to(Path(found).resolve())
    return Path(found)


def unpack(folder: Path, *packages: str) -> Path:
    """Unpacks Debian packages without installing them, and returns their root."""
    root = folder / "root"
    run("apt-get", "download", *packages, folder=folder)
    for archive in folder.glob("*.deb"):
        run("dpkg-deb", "--extract", archive, root)
        archive.unlink()
    (folder / "debug").symlink_to(root / "usr/lib/debug")
    return root


def python(folder: Path, threads: int) -> None:
    program = use_installed(folder, "/usr/bin/python3")
    crash(folder / "earlier", program, "-c", "import signal; signal.raise_signal(signal.SIGBUS)")
    crash(folder / "crash", program, PROGRAMS / "callbacks.py", str(threads))


def java(folder: Path) -> None:
    release = re.findall(r"openjdk-\d+", run("apt-cache", "depends", "default-jre-headless"))[0]
    root = unpack(folder, f"{release}-jre-headless", f"{release}-dbg")
    program = next(root.glob("usr/lib/jvm/java-*-openjdk-*/bin/java"))
    (folder / "program").symlink_to(program)
    # The unpacked runtime's links to its settings lead to those of the installed one.
    run("javac", "-d", folder, PROGRAMS / "Pool.java")
    options = ["-Xmx64m", "-XX:+CrashOnOutOfMemoryError", "-XX:-UsePerfData"]
    crash(folder / "earlier", program, *options, "-XX:+UseSerialGC", "Pool", "memory")
    crash(folder / "crash", program, *options, "-XX:+UseG1GC", "Pool", "store")


def ceph(folder: Path) -> None:
    plan = run("apt-get", "install", "--simulate", "--no-install-recommends", "ceph-osd")
    libraries = re.findall(r"^Inst (lib\S+)", plan, re.MULTILINE)
    root = unpack(folder, "ceph-base", "ceph-osd", "ceph-osd-dbg", *libraries)
    program = root / "usr/bin/ceph-osd"
    (folder / "program").symlink_to(program)
    preload = compile_c(folder / "disk.so", PROGRAMS / "failing_disk.c", "-shared", "-fPIC")
    places = sorted({str(library.parent) for library in root.rglob("lib*.so.*")})
    for core, thread in (("earlier", "main"), ("crash", "other")):
        store = folder / "store"
        store.mkdir()
        crash(
            folder / core,
            *("unshare", "--map-root-user", "--net", "env", f"FAILING_THREAD={thread}"),
            *(f"LD_PRELOAD={preload}", f"LD_LIBRARY_PATH={':'.join(places)}"),
            *(program, "--mkfs", "--id=0", f"--osd-data={store}", "--bluestore-block-size=1G"),
            *("--conf=/dev/null", "--no-mon-config", "--log-file=/dev/null", "--admin-socket="),
            *(f"--crash-dir={store}", "--fsid=c0dec0de-0000-4000-8000-000000000001"),
        )
        shutil.rmtree(store)


def googletest(folder: Path, compiler: str) -> None:
    program = folder / "program"
    sources = [PROGRAMS / "suite.cc", GOOGLETEST / "src/gtest-all.cc"]
    includes = [f"-I{GOOGLETEST}", f"-I{GOOGLETEST}/include"]
    run(compiler, "-O2", "-g", "-pthread", "-Wl,--build-id", *includes, *sources, "-o", program)
    for core, test in (("earlier", "Parse"), ("crash", "Sort")):
        crash(folder / core, program, "--gtest_catch_exceptions=0", f"--gtest_filter=*.{test}")


def rust(folder: Path) -> None:
    program = folder / "program"
    run("rustc", "-O", "-g", "-Cpanic=abort", PROGRAMS / "pipeline.rs", "-o", program)
    crash(folder / "earlier", program, "early")
    crash(folder / "crash", program)


def go(folder: Path, *link_flags: str) -> None:
    program = folder / "program"
    run("go", "build", f"-ldflags={' '.join(link_flags)}", "-o", program, PROGRAMS / "checker.go")
    for core, when in (("earlier", "early"), ("crash", "late")):
        crash(folder / core, program, when, env={"GOTRACEBACK": "crash"})


def node(folder: Path) -> None:
    program = use_installed(folder, "node")
    script = "setTimeout(() => JSON.parse('[[1]]', () => [2, 1].sort(() => process.abort())), 99)"
    crash(folder / "earlier", program, "-e", "process.kill(process.pid, 'SIGABRT')")
    crash(folder / "crash", program, "-e", script)


def clang(folder: Path) -> None:
    program = use_installed(folder, "clang")
    sources = {
        "earlier": "#pragma clang __debug crash\n",
        "crash": "namespace n { struct s { int f() { for (;;) if (1) {\n"
        "#pragma clang __debug crash\n} } }; }\n",
    }
    for core, source in sources.items():
        (folder / "input.cc").write_text(source)
        crash(folder / core, program, "-cc1", "input.cc", env={"LLVM_DISABLE_SYMBOLIZATION": "1"})
