"""Finding binaries and debuginfo, and never using those of another build."""

import json
import os
import shutil
from pathlib import Path

import pytest

import cores
from cores import layers
from cores.layers import CHAIN, LIBRARY, in_layout, put, split
from debug_files import section
from product import corewalk, functions, module_of, report


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finding")
    crash = layers.crash(folder / "run")
    shutil.copytree(folder / "run", folder / "saved")
    layers.build_library(folder / "other.so", flags=("-O2", "-g", "-DBUILD=3"))
    return crash


@pytest.fixture
def crash(original):
    """The files as they were at the crash, for a test to change."""
    folder = original.core.parent
    shutil.rmtree(folder)
    shutil.copytree(folder.parent / "saved", folder, copy_function=shutil.copy)
    return original


@pytest.fixture
def other_build(original):
    return original.core.parent.parent / "other.so"


def assert_complete(parsed):
    thread = parsed["threads"][0]
    assert functions(thread)[: len(CHAIN)] == CHAIN
    assert thread["frames"][0]["line"] == cores.marked_line("layers_library.c", "store_inline")


def assert_library_unnamed(parsed):
    frames = parsed["threads"][0]["frames"]
    inside = [frame for frame in frames if (frame["module"] or "").endswith(LIBRARY)]
    assert inside and {(frame["function"], frame["line"]) for frame in inside} == {(None, None)}


def library_of(parsed):
    return module_of(parsed, LIBRARY)


def test_files_are_found_where_the_core_says(crash):
    parsed = report(crash.core)
    assert_complete(parsed)
    assert library_of(parsed)["status"] == "verified"
    assert library_of(parsed)["note"] is None


def test_a_missing_binary_says_where_we_looked_and_what_to_pass(crash, tmp_path):
    crash.library.unlink()
    parsed = report(crash.core, "--search", tmp_path)
    assert_library_unnamed(parsed)
    assert library_of(parsed)["status"] == "missing"
    for words in (str(crash.library), str(tmp_path), "--sysroot"):
        assert words in library_of(parsed)["note"]


def test_another_build_is_reported_and_not_used(crash, other_build):
    put(other_build, crash.library)
    parsed = report(crash.core)
    assert_library_unnamed(parsed)
    assert f"another build (build-id {layers.build_id(other_build)})" in library_of(parsed)["note"]


def test_exe_names_a_moved_executable(crash, tmp_path):
    moved = shutil.move(crash.program, tmp_path / "renamed")
    assert_complete(report(crash.core, "--exe", moved))


def test_exe_of_another_build_is_noted(crash, other_build):
    parsed = report(crash.core, "--exe", other_build)
    assert_complete(parsed)
    assert f"{other_build} is another build" in module_of(parsed, "layers")["note"]


def test_a_program_whose_name_ends_like_a_deleted_file(tmp_path):
    program = cores.build(tmp_path / "ledger (deleted)", "ledger.c")
    assert "post_entry" in functions(report(cores.crash(tmp_path, program))["threads"][0])


@pytest.mark.parametrize("target", ["/store/real.so", "../" * 30 + "store/real.so"])
def test_links_stay_inside_the_sysroot(crash, tmp_path, target):
    put(crash.library, tmp_path / "store/real.so")
    inside = put(crash.program, tmp_path / crash.program.relative_to("/"))
    (inside.parent / LIBRARY).symlink_to(target)
    shutil.move(crash.core, tmp_path / "core")
    crash.library.unlink()
    assert_complete(report(tmp_path / "core", "--sysroot", tmp_path))


def test_a_sysroot_hides_this_machines_files(crash, tmp_path):
    inside = put(crash.program, tmp_path / crash.program.relative_to("/"))
    (inside.parent / LIBRARY).symlink_to(crash.library.with_name("copy.so"))
    put(crash.library, crash.library.with_name("copy.so"))
    assert_library_unnamed(report(crash.core, "--sysroot", tmp_path))


def test_a_sysroot_has_its_own_debug_folder_and_usr_merge(crash, tmp_path):
    put(crash.program, tmp_path / crash.program.relative_to("/"))
    library = put(crash.library, tmp_path / "usr" / crash.library.relative_to("/"))
    split(library, in_layout(tmp_path / "usr/lib/debug", library))
    assert_complete(report(crash.core, "--sysroot", tmp_path))


def test_search_reads_a_build_id_layout(crash, tmp_path):
    debug_file = split(crash.library, in_layout(tmp_path, crash.library))
    shutil.move(crash.library, debug_file.with_suffix(""))
    parsed = report(crash.core, "--search", tmp_path)
    assert_complete(parsed)
    assert library_of(parsed)["debuginfo"] == str(debug_file)


def test_search_finds_renamed_files_among_traps(crash, other_build, tmp_path):
    put(other_build, tmp_path / "a" / LIBRARY)
    split(crash.library, tmp_path / "b/c/symbols.bin")
    shutil.move(crash.library, tmp_path / "b/code.txt")
    for number in range(2000):
        (tmp_path / f"a/{number}.c").touch()
    os.mkfifo(tmp_path / "a/fifo")
    (tmp_path / "a/empty").touch()
    (tmp_path / "a/magic-only").write_bytes(b"\x7fELF")
    for name, target in {"up": "..", "self": "self", "zero": "/dev/zero", "proc": "/proc"}.items():
        (tmp_path / "a" / name).symlink_to(target)
    assert_complete(report(crash.core, "--search", tmp_path))


def test_search_prefers_the_copy_with_code_and_the_one_with_dwarf(crash, tmp_path):
    whole = crash.library.read_bytes()
    (tmp_path / "1-cut").write_bytes(whole[:5000])
    cores.run("strip", "-o", tmp_path / "2-stripped", crash.library)
    layers.overwrite(tmp_path / "2-stripped", section(crash.library, ".eh_frame")[1], bytes(64))
    cores.run("objcopy", "--only-keep-debug", crash.library, tmp_path / "3-debug")
    shutil.move(crash.library, tmp_path / "4-whole")
    parsed = report(crash.core, "--search", tmp_path)
    assert_complete(parsed)
    assert library_of(parsed)["binary"] == str(tmp_path / "4-whole")


@pytest.mark.parametrize("trap", ["fifo", "device", "loop", "folder", "text"])
def test_what_is_no_file_is_passed_over(crash, tmp_path, trap):
    shutil.move(crash.library, tmp_path)
    {
        "fifo": os.mkfifo,
        "device": lambda path: path.symlink_to("/dev/zero"),
        "loop": lambda path: path.symlink_to(path.name),
        "folder": Path.mkdir,
        "text": lambda path: path.write_text("INPUT(-llayers)\n"),
    }[trap](crash.library)
    parsed = report(crash.core, "--search", tmp_path)
    assert_complete(parsed)
    assert str(crash.library) in library_of(parsed)["note"]


@pytest.mark.parametrize("place", ["renamed.dbg", ".debug/renamed.dbg"])
def test_debuglink(crash, place):
    debug_file = split(crash.library, crash.library.parent / place)
    cores.run("objcopy", f"--add-gnu-debuglink={debug_file}", crash.library)
    assert_complete(report(crash.core))


def test_debuglink_is_checked_by_crc_where_there_is_no_build_id(tmp_path):
    crash = layers.crash(tmp_path, link=["-Wl,--build-id=none"])
    debug_file = split(crash.library, tmp_path / "library.debug")
    cores.run("objcopy", f"--add-gnu-debuglink={debug_file}", crash.library)
    parsed = report(crash.core)
    assert_complete(parsed)
    assert library_of(parsed)["status"] == "unverified"

    debug_file.write_bytes(debug_file.read_bytes().replace(b"store_hidden", b"other_source"))
    parsed = report(crash.core)
    assert functions(parsed["threads"][0])[:2] == [None, "enter_library"]
    assert "another build" in library_of(parsed)["note"]


def test_search_goes_by_name_where_there_is_no_build_id(tmp_path):
    no_id = ["-Wl,--build-id=none"]
    crash = layers.crash(tmp_path / "run", link=no_id)
    layers.build_library(tmp_path / "tree/a" / LIBRARY, flags=("-O2", "-DBUILD=3"), link=no_id)
    put(crash.library, tmp_path / "tree/b" / LIBRARY)
    crash.library.unlink()
    assert_complete(report(crash.core, "--search", tmp_path / "tree"))


def test_a_debug_file_alone_gives_names_lines_and_rules(tmp_path):
    crash = layers.crash(tmp_path / "run", flags=("-O2", "-g", "-fno-asynchronous-unwind-tables"))
    debug_file = split(crash.library, tmp_path / "debug/library")
    cores.run("objcopy", "--compress-debug-sections", debug_file)
    crash.library.unlink()
    parsed = report(crash.core, "--search", tmp_path / "debug")
    assert_complete(parsed)
    assert {frame["trust"] for frame in parsed["threads"][0]["frames"][2:5]} == {"cfi"}


@pytest.mark.parametrize("link", ["/gone/common.debug", "../common.debug"])
def test_the_dwz_supplement_is_found(crash, tmp_path, link):
    twin = put(crash.library, tmp_path / "twin.so")
    cores.run("dwz", "-m", tmp_path / "common.debug", "-M", link, crash.library, twin)
    twin.unlink()
    real = split(crash.library, tmp_path / "real/library.debug")
    alias = in_layout(tmp_path / "ids", crash.library)
    alias.parent.mkdir(parents=True)
    alias.symlink_to(real)
    folder = tmp_path if link.startswith("/") else tmp_path / "ids"
    assert_complete(report(crash.core, "--search", folder))


def test_a_forged_build_id_does_not_lend_its_debuginfo(crash, tmp_path):
    same_id = [f"-Wl,--build-id=0x{layers.build_id(crash.library)}"]
    forged = layers.build_library(tmp_path / "f.so", flags=("-O2", "-g", "-DBUILD=3"), link=same_id)
    put(forged, in_layout(tmp_path, forged))
    cores.run("strip", crash.library)
    names = functions(report(crash.core, "--search", tmp_path)["threads"][0])
    assert names[:2] == [None, "enter_library"]


def test_copies_of_one_build_do_not_mix_in_a_batch(crash, tmp_path):
    stripped = put(crash.library, tmp_path / LIBRARY)
    cores.run("strip", stripped)
    second = cores.crash(tmp_path, crash.program, env={"LD_PRELOAD": str(stripped)})
    order = [second, crash.core] * 4
    copies = [put(core, tmp_path / f"{number}.core") for number, core in enumerate(order)]
    lines = corewalk("triage", "--format", "ndjson", *copies).stdout.splitlines()
    innermost = [functions(json.loads(line)["threads"][0])[0] for line in lines]
    assert innermost == [None, "store_inline"] * 4


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("cc", cores.COMPILERS)
def test_dwo_files_are_found_in_a_sysroot_and_by_search(tmp_path, cc, version):
    flags = ("-O2", version, "-gsplit-dwarf", "-c")
    unit = cores.build(tmp_path / "build/unit.o", "ledger.c", cc=cc, flags=flags)
    program = cores.build(tmp_path / "run/ledger", unit, cc=cc)
    core = cores.crash(program.parent, program)
    root = tmp_path / "root"
    for file in program, unit.with_suffix(".dwo"):
        put(file, root / file.relative_to("/"))
    cores.build(unit, "leftovers.c", cc=cc, flags=flags)

    def innermost(*options):
        return functions(report(core, *options)["threads"][0])[0]

    assert innermost() == innermost("--search", unit.parent) == "post_entry"
    assert innermost("--search", tmp_path) == innermost("--sysroot", root) == "add_amount"
