"""Which modules a core has, where they lie, and which files may stand for them."""

import re
import shutil

import pytest

import cores
from cores import elf, needs_kernel_cores
from cores.emulated import crash_emulated
from product import frames_between, functions, module_of, report

THROUGH_PLUGIN = ["fault", "plugin_step", "plugin_run", "main"]
TWICE = [*THROUGH_PLUGIN[:3], "between", *THROUGH_PLUGIN[1:]]
NO_HEADERS, WHOLE_FILES = 0x03, 0x3F
LINKERS = [["-fuse-ld=bfd"], ["-fuse-ld=lld"], ["-Wl,-z,noseparate-code,-z,max-page-size=65536"]]


def build_plugin(folder, *flags, cc="gcc"):
    options = ("-O2", "-g", "-shared", "-fPIC", *flags)
    return cores.build(folder / "plugin.so", "plugin.c", cc=cc, flags=options)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return cores.build(tmp_path_factory.mktemp("host") / "host", "plugin_host.c")


def stack(parsed):
    return frames_between(parsed["threads"][0], "fault", "main")


def plugins(parsed):
    return [module for module in parsed["modules"] if module["path"].endswith("plugin.so")]


@pytest.mark.parametrize("dump_filter", [0x33, NO_HEADERS])
@pytest.mark.parametrize("flags", LINKERS, ids=["bfd", "lld", "gaps"])
def test_loads_are_modules_and_data_mappings_are_not(tmp_path, host, flags, dump_filter):
    plugin = build_plugin(tmp_path, *flags)
    for how, expected, count in ("as-data", THROUGH_PLUGIN, 1), ("twice", TWICE, 2):
        parsed = report(cores.crash(tmp_path, host, how, plugin, dump_filter=dump_filter))
        assert stack(parsed) == expected
        assert len(plugins(parsed)) == count
        assert parsed["warnings"] == []


def test_build_id_and_package_note_come_from_the_core(tmp_path, host):
    package = '--package-metadata={"name":"plugin","version":"1.2"}'
    plugin = build_plugin(tmp_path, "-Xlinker", package)
    build_id = cores.run("readelf", "-n", plugin).split("Build ID: ")[1].split()[0]
    core = cores.crash(tmp_path, host, "once", plugin)
    plugin.unlink()
    parsed = report(core)
    module = module_of(parsed, "plugin.so")
    assert (module["build_id"], module["status"]) == (build_id, "missing")
    assert (module["package_name"], module["package_version"]) == ("plugin", "1.2")
    (warning,) = parsed["warnings"]
    assert str(plugin) in warning


@pytest.mark.parametrize("how", ["deleted", "memfd"])
def test_a_file_without_a_path_is_found_by_build_id(tmp_path, host, how):
    plugin = build_plugin(tmp_path / "live")
    shutil.copytree(tmp_path / "live", tmp_path / "kept")
    parsed = report(cores.crash(tmp_path, host, how, plugin), "--search", tmp_path / "kept")
    assert stack(parsed) == THROUGH_PLUGIN
    expected = str(plugin) if how == "deleted" else "/memfd:plugin"
    assert parsed["threads"][0]["frames"][1]["module"] == expected


def test_a_lost_file_is_rebuilt_from_dumped_memory(tmp_path, host):
    core = cores.crash(tmp_path, host, "deleted", build_plugin(tmp_path), dump_filter=WHOLE_FILES)
    parsed = report(core)
    assert stack(parsed) == ["fault", None, "plugin_run", "main"]  # only dynamic symbols are loaded
    assert {frame["trust"] for frame in parsed["threads"][0]["frames"][1:]} == {"cfi"}
    assert module_of(parsed, "plugin.so")["status"] == "verified"


@needs_kernel_cores
@pytest.mark.parametrize("dump_filter", [0x33, NO_HEADERS])
def test_without_a_build_id_another_build_is_still_refused(tmp_path, host, dump_filter):
    plugin = build_plugin(tmp_path)
    forget_build_id = ["objcopy", "--remove-section", ".note.gnu.build-id", plugin]
    cores.run(*forget_build_id)
    core = cores.crash(tmp_path, host, "once", plugin, dump_filter=dump_filter)
    parsed = report(core)
    assert stack(parsed) == THROUGH_PLUGIN
    assert module_of(parsed, "plugin.so")["status"] == "unverified"

    cores.run("strip", "--strip-debug", plugin)
    assert stack(report(core)) == THROUGH_PLUGIN

    build_plugin(tmp_path, "-DOTHER_BUILD")
    cores.run(*forget_build_id)
    parsed = report(core)
    assert module_of(parsed, "plugin.so")["status"] == "missing"
    assert "other_step" not in functions(parsed["threads"][0])
    assert any(str(plugin) in warning for warning in parsed["warnings"])


@needs_kernel_cores
@pytest.mark.parametrize("dump_filter", [0x33, NO_HEADERS])
def test_the_link_map_stands_in_for_nt_file(tmp_path, host, dump_filter):
    core = cores.crash(tmp_path, host, "twice", build_plugin(tmp_path), dump_filter=dump_filter)
    parsed = report(elf.without_note(core, tmp_path / "old", elf.NT_FILE))
    assert stack(parsed) == TWICE
    assert parsed["process"]["executable"] == str(host)
    assert [module["start"] for module in parsed["modules"]] == [
        module["start"] for module in report(core)["modules"]
    ]


def test_code_that_is_mapped_a_second_time(tmp_path, host):
    command = [host, "remapped", build_plugin(tmp_path, "-Wl,-z,separate-code")]
    dump = ["-ex", "run", "-ex", f"generate-core-file {tmp_path}/gcore"]
    cores.run("gdb", "-nx", "-batch", *dump, "--args", *command)
    for core in tmp_path / "gcore", cores.crash(tmp_path, *command):
        parsed = report(core)
        assert stack(parsed) == THROUGH_PLUGIN
        assert [module["status"] for module in plugins(parsed)] == ["verified"] * 2
        assert sum(module["build_id"] is not None for module in plugins(parsed)) == 1


@pytest.mark.parametrize("linking", ["-pie", "-no-pie"])
def test_qemu_user_core(tmp_path, linking):
    cc = "aarch64-linux-gnu-gcc"
    program = cores.build(tmp_path / "app/host", "plugin_host.c", cc=cc, link=[linking])
    plugin = build_plugin(tmp_path / "app", cc=cc)
    core, _ = crash_emulated("aarch64", tmp_path, program, "once", plugin)
    parsed = report(core)
    assert parsed["core"]["writer"] == "qemu"
    assert stack(parsed) == THROUGH_PLUGIN
    assert module_of(parsed, "host")["status"] == "unverified"

    # The libraries are still placed when the executable is gone.
    program.unlink()
    assert module_of(report(core), "host")["status"] == "missing"
    assert module_of(report(core), "plugin.so")["start"] == module_of(parsed, "plugin.so")["start"]


def test_qemu_user_core_of_a_static_executable(tmp_path):
    options = {"cc": "aarch64-linux-gnu-gcc", "link": ["-static"]}
    program = cores.build(tmp_path / "ledger", "ledger.c", **options)
    core, _ = crash_emulated("aarch64", tmp_path, program)
    assert functions(report(core)["threads"][0])[:3] == ["add_amount", "post_entry", "apply_batch"]

    cores.build(program, "ledger.c", flags=("-O0", "-g"), **options)
    assert module_of(report(core), "ledger")["status"] == "missing"


@needs_kernel_cores
@pytest.mark.parametrize("link", [["-pie"], ["-no-pie", "-Wl,--build-id=none"]], ids=str)
def test_a_program_run_by_the_loader_is_the_executable(tmp_path, link):
    program = cores.build(tmp_path / "host", "plugin_host.c", link=link)
    loader = re.search(r"interpreter: (.*)]", cores.run("readelf", "-l", program))[1]
    core = cores.crash(tmp_path, loader, program, "once", build_plugin(tmp_path))
    parsed = report(core, "--exe", program.rename(tmp_path / "moved"))
    assert parsed["process"]["executable"] == str(program)
    assert stack(parsed) == THROUGH_PLUGIN
