"""Names from symbol tables, and rules from unwind tables, without DWARF."""

import lzma
import platform
import random
import struct

import pytest

import cores
from cores import layers
from debug_files import section
from product import functions, module_of, report

PHYSICAL = ["store_hidden", "enter_library", "call_library", "main"]


def assert_exact(core, names=PHYSICAL, *arguments):
    thread = report(core, *arguments)["threads"][0]
    assert functions(thread)[: len(names)] == names
    assert {frame["trust"] for frame in thread["frames"]} == {"context", "cfi"}
    assert thread["stop_reason"] == "outermost"


@pytest.fixture
def crash(tmp_path):
    return layers.crash(tmp_path, flags=["-O2"])


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("cc", cores.COMPILERS)
def test_every_linker(tmp_path, cc, linker):
    cores.need(f"ld.{linker}")
    flags = ("-O2", "-ffunction-sections")
    assert_exact(
        layers.crash(tmp_path, cc, flags, (f"-fuse-ld={linker}", "-Wl,--gc-sections")).core
    )


@pytest.mark.parametrize("kind", ["-static", "-static-pie"])
def test_static_programs(tmp_path, kind):
    program = cores.build(tmp_path / "all", "layers.c", "layers_library.c", flags=("-O2", kind))
    assert_exact(cores.crash(tmp_path, program))


@pytest.mark.parametrize("cc", cores.COMPILERS)
def test_debug_frame_in_place_of_eh_frame(tmp_path, cc):
    flags = ("-O2", "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    crash = layers.crash(tmp_path, cc, flags, ["-gz"])
    assert_exact(crash.core, layers.CHAIN)


@pytest.mark.parametrize("kept", [0, 12])
def test_a_blanked_search_table_is_done_without(crash, kept):
    offset, size = section(crash.library, ".eh_frame_hdr")[1:]
    layers.overwrite(crash.library, offset + kept, bytes(size - kept))
    assert_exact(crash.core)


def test_a_stripped_static_function_is_not_named_after_its_neighbour(crash):
    cores.run("strip", crash.library)
    assert_exact(crash.core, [None, *PHYSICAL[1:]])
    assert "--search" in module_of(report(crash.core), layers.LIBRARY)["note"]


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_dynamic_symbols_without_section_headers(tmp_path, style):
    crash = layers.crash(tmp_path, flags=["-O2"], link=[f"-Wl,--hash-style={style}"])
    layers.overwrite(crash.library, 40, struct.pack("Q", 0))  # e_shoff
    layers.overwrite(crash.library, 60, struct.pack("HH", 0, 0))  # e_shnum, e_shstrndx
    assert_exact(crash.core, [None, *PHYSICAL[1:]])


def test_a_debug_file_with_only_symbols(crash, tmp_path):
    layers.split(crash.library, tmp_path / "symbols/library")
    assert_exact(crash.core, PHYSICAL, "--search", tmp_path / "symbols")


@pytest.mark.parametrize("content", ["symbols", "cut", "bomb"])
def test_minidebuginfo(crash, tmp_path, content):
    mini = layers.split(crash.library, tmp_path / "mini")
    cores.run("objcopy", "--strip-all", "--keep-symbol=store_hidden", mini)
    packed = lzma.compress(bytes(257 << 20) if content == "bomb" else mini.read_bytes(), preset=0)
    mini.write_bytes(packed[:-30] if content == "cut" else packed)
    cores.run("objcopy", "--add-section", f".gnu_debugdata={mini}", crash.library)
    assert_exact(crash.core, PHYSICAL if content == "symbols" else [None, *PHYSICAL[1:]])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is x86-64 assembly")
def test_symbols_without_a_size(tmp_path):
    program = cores.build(tmp_path / "unsized", "unsized.c", flags=["-O2"], link=["-rdynamic"])
    inside = cores.crash(tmp_path, program, name="inside")
    after = cores.crash(tmp_path, program, "after", name="after")
    names = functions(report(inside)["threads"][0])
    assert names[:3] == ["unsized_bare", "unsized_with_cfi", "main"]
    assert functions(report(after)["threads"][0])[0] == "neighbour"

    cores.run("strip", program)
    assert functions(report(inside)["threads"][0])[:2] == [None, "unsized_with_cfi"]
    assert functions(report(after)["threads"][0])[0] is None


def test_a_cached_index_belongs_to_the_files_that_it_came_from(tmp_path):
    filler = tmp_path / "filler.s"
    lines = (f".globl f{n}; .type f{n}, %function; f{n}: nop; .size f{n}, 1\n" for n in range(3000))
    filler.write_text("".join(lines) + '.section .note.GNU-stack, "", %progbits\n')
    crash = layers.crash(tmp_path / "run", flags=["-O2"], link=[filler])
    layers.split(crash.library, tmp_path / "symbols/library")
    for _ in range(2):
        assert_exact(crash.core, [None, *PHYSICAL[1:]])
        assert_exact(crash.core, PHYSICAL, "--search", tmp_path / "symbols")


def test_damaged_tables_still_give_a_report(crash):
    seeded = random.Random(1)
    whole = crash.library.read_bytes()
    names = [".eh_frame", ".eh_frame_hdr", ".symtab", ".dynsym", ".gnu.hash", ".shstrtab"]
    parts = [section(crash.library, name)[1:] for name in names]
    parts += [(0, 64), (64, 500), (len(whole) - 1600, 1600)]
    for offset, size in parts * 6:
        damaged = bytearray(whole)
        for _ in range(6):
            damaged[offset + seeded.randrange(size)] = seeded.choice([0, 1, 0x7F, 0x80, 0xFF])
        crash.library.write_bytes(damaged)
        assert report(crash.core, validate=False)["threads"][0]["frames"]
