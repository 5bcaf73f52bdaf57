"""A stack through more modules than corewalk may have files open."""

import resource
import shutil

import cores
from product import report

DESCRIPTORS, PLUGINS = 128, 160


def test_every_module_keeps_its_names_and_lines(tmp_path):
    plugin = cores.build(tmp_path / "plugin.so", "plugin.c", flags=("-g", "-shared", "-fPIC"))
    copies = [shutil.copy(plugin, tmp_path / f"{number}.so") for number in range(PLUGINS)]
    core = cores.crash(tmp_path, cores.build(tmp_path / "relay", "relay.c"), *copies)

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))

    frames = report(core, preexec_fn=limit)["threads"][0]["frames"]
    assert (
        sum(frame["function"] == "plugin_step" and bool(frame["line"]) for frame in frames)
        == PLUGINS
    )
