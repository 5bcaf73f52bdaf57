"""Frames that tail calls removed from the stack are shown when proved, and only then."""

import pytest

import cores
from product import report

BUILDS = {
    "gcc": ("gcc",),
    "gcc-dwarf4-no-plt": ("gcc", "-gdwarf-4", "-fno-plt"),
    "gcc-split-ibt": ("gcc", "-gsplit-dwarf", "-fcf-protection", "-Wl,-z,ibtplt"),
    "clang": ("clang",),
    "clang-dwarf4-Os": ("clang", "-gdwarf-4", "-Os"),
}


@pytest.fixture(scope="module", params=BUILDS)
def program(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tail")
    cc, *extra = BUILDS[request.param]
    flags = ["-O2", "-g", *extra]

    def link(output, name, following, *more):
        defines = [f"-DNAME={name}", f"-DNEXT={following}"]
        return cores.build(
            folder / output, "tail_calls_link.c", cc=cc, flags=[*flags, *defines, "-fPIC", *more]
        )

    parts = [
        link("unit.o", "other_unit", "third", "-c"),
        link("bare.o", "undescribed", "third", "-c", "-g0"),
        link("liblink.so", "in_library", "other_unit", "-shared"),
    ]
    return cores.build(folder / "tail", "tail_calls.c", cc=cc, flags=flags, link=parts)


def frames_below_main(program, case, folder):
    frames = report(cores.crash(folder, program, case))["threads"][0]["frames"]
    return frames[: [frame["function"] for frame in frames].index("main")]


def at(mark):
    source = "tail_calls_link.c" if mark == "link" else "tail_calls.c"
    return str(cores.PROGRAMS / source), cores.marked_line(source, mark)


@pytest.mark.parametrize(
    ("case", "chain"),
    [
        ("first", [("third", "third"), ("second", "second"), ("first", "first")]),
        ("other_unit", [("third", "third"), ("other_unit", "link")]),
        ("in_library", [("third", "third"), ("other_unit", "link"), ("in_library", "link")]),
    ],
)
def test_a_proved_chain(program, tmp_path, case, chain):
    crashed, *frames = frames_below_main(program, case, tmp_path)
    assert (crashed["function"], crashed["kind"]) == ("fault", "physical")
    assert [(each["kind"], each["function"], each["file"], each["line"]) for each in frames] == [
        ("tail-call", function, *at(mark)) for function, mark in chain
    ]


def test_a_chain_behind_the_plt_of_i386(tmp_path):
    """Its entries find the GOT through a register."""
    flags = ["-O2", "-g", "-m32"]
    shared = [*flags, "-shared", "-fPIC", "-fno-semantic-interposition", "-Dmain=unused"]
    library = cores.build(tmp_path / "libtail.so", "tail_calls.c", flags=shared)
    flags += ["-DNAME=main", "-DNEXT=first", "-Wl,--allow-shlib-undefined"]
    program = cores.build(tmp_path / "tail", "tail_calls_link.c", flags=flags, link=[library])
    frames = frames_below_main(program, "", tmp_path)
    assert [frame["function"] for frame in frames] == ["fault", "third", "second", "first"]


def test_a_tail_call_from_inlined_code(program, tmp_path):
    frames = frames_below_main(program, "inlining", tmp_path)[1:]
    assert [(frame["kind"], frame["function"], frame["line"]) for frame in frames] == [
        ("inline", "helper", at("helper")[1]),
        ("tail-call", "inlining", at("inlining")[1]),
    ]


def test_a_callee_in_its_cold_part(program, tmp_path):
    frames = frames_below_main(program, "to_cold_part", tmp_path)
    assert [frame["function"] for frame in frames] == ["rarely", "to_cold_part"]


@pytest.mark.parametrize("case", ["two_ways", "maybe_hooked", "ping", "maybe_undescribed"])
def test_no_frame_where_another_path_is_possible(program, tmp_path, case):
    frames = frames_below_main(program, case, tmp_path)
    assert [frame["function"] for frame in frames] == ["fault"]


def test_no_frame_unless_unwind_tables_give_the_caller(tmp_path):
    flags = ["-O2", "-g", "-fno-asynchronous-unwind-tables", "-Wl,--unresolved-symbols=ignore-all"]
    program = cores.build(tmp_path / "tail", "tail_calls.c", flags=[*flags, "-static"])
    assert len(frames_below_main(program, "first", tmp_path / "with")) == 4
    cores.run("objcopy", "--remove-section=.debug_frame", program)
    frames = frames_below_main(program, "first", tmp_path / "without")
    assert [frame["function"] for frame in frames] == ["fault"]
