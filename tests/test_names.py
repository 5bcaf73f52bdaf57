"""What frames are called, in cores of programs whose sources mark the true lines."""

import pytest

import cores
from product import functions, report


def assert_stack_starts_with(core, source, expected):
    """`expected` has the function and the mark of each frame."""
    frames = report(core)["threads"][0]["frames"][: len(expected)]
    assert [(frame["file"], frame["line"]) for frame in frames] == [
        (str(cores.PROGRAMS / source), cores.marked_line(source, mark)) for _, mark in expected
    ]
    for frame, (names, _) in zip(frames, expected, strict=True):
        assert frame["function"] in names.split("|")


@pytest.mark.parametrize(
    ("cc", "flags"), [("g++", "-O0"), ("g++", "-O2"), ("g++", "-O2 -flto"), ("clang++", "-O2")]
)
def test_cxx_names_are_qualified_at_every_level(tmp_path, cc, flags):
    program = cores.build(tmp_path / "names", "names.cc", cc=cc, flags=["-g", *flags.split()])
    expected = [
        ("shop::Shelf::store", "store"),
        ("shop::weigh<int>", "weigh"),
        ("shop::(anonymous namespace)::Clerk::Drawer::open", "open"),
        ("shop::(anonymous namespace)::serve", "serve"),
        ("shop::queue", "queue"),
        ("shop::trade::{lambda}::operator()|shop::trade(int)::$_0::operator()", "lambda"),
        ("shop::trade", "trade"),
        ("main", "main"),
    ]
    assert_stack_starts_with(cores.crash(tmp_path, program), "names.cc", expected)


def test_rust_names_have_no_hash(tmp_path):
    cores.run("rustc", "-O", "-g", "-o", tmp_path / "names", cores.PROGRAMS / "names.rs")
    expected = [
        ("names::shop::Shelf::store|<names::shop::Shelf>::store", "store"),
        ("names::shop::trade|names::shop::trade::<u8>", "trade"),
        ("names::main", "main"),
    ]
    # Rust's handler for stack overflows sees the signal first.
    core = cores.crash(tmp_path, tmp_path / "names", handled=1)
    assert_stack_starts_with(core, "names.rs", expected)


def test_c_library_functions_have_their_public_names(tmp_path):
    source = tmp_path / "twice.c"
    source.write_text("#include <stdlib.h>\nint main() { char *p = malloc(9); free(p); free(p); }")
    core = cores.crash(tmp_path, cores.build(tmp_path / "twice", source, flags=["-O0", "-g"]))
    names = functions(report(core)["threads"][0])
    assert {"raise", "abort", "free", "main", "__libc_start_main"} <= set(names)
