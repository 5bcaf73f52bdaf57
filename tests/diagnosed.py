"""What the tests of causes and signatures share."""

import functools
import tempfile
from pathlib import Path

import cores
from product import report


def builder(tmp_path_factory, source, variants, *common):
    """A function that builds each variant of a program once. `variants` holds their commands."""

    @functools.cache
    def build(variant="gcc-g"):
        cc, *flags = variants[variant]
        output = tmp_path_factory.mktemp("program") / variant
        return cores.build(output, source, cc=cc, flags=common, link=flags)

    return build


def diagnose(program, *arguments, options=(), **recipe):
    """The report on a fresh core of a program. `printed` holds its lines `NAME NUMBER`."""
    folder = Path(tempfile.mkdtemp(dir=program.parent))
    core = cores.crash(folder, program, *arguments, **recipe)
    parsed = report(core, *options, validate=False)
    parsed["printed"] = printed(Path(f"{core}.out").read_text(errors="replace"))
    core.unlink()
    return parsed


def printed(text):
    pairs = (line.split() for line in text.splitlines())
    return {pair[0]: int(pair[1]) for pair in pairs if len(pair) == 2 and pair[1].isdigit()}


def blamed(parsed):
    (frame,) = (f for thread in parsed["threads"] for f in thread["frames"] if f.get("blamed"))
    return frame


def has(parsed, **expected):
    """Asserts fields of `crash`."""
    crash = parsed["crash"]
    assert {key: crash[key] for key in expected} == expected, crash["summary"]
