"""What is installed, and that the manual page and the completions keep up with the program."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest

import cores
from product import COREWALK, ROOT, corewalk

PACKAGING = ROOT / "packaging"
COMMANDS = ["", "triage", "run", "watch", "doctor"]


def options_in(text):
    return set(re.findall(r"--[a-z][a-z-]+", text))


@pytest.fixture(scope="module")
def documented():
    helps = corewalk("--help").stdout + corewalk("watch", "--help").stdout
    return options_in(helps.decode()) | {"--core"}


@pytest.fixture(scope="module")
def accepted(documented):
    """For each command, the options that it does not refuse."""

    def accepts(command, option):
        # The last option stops it before it does any work.
        done = corewalk(*command.split(), option, "1", "--no-such-option", status=None)
        return not re.search(f"{option} does not apply|no option {option}", done.stderr.decode())

    options = documented - {"--version"}
    return {command: {o for o in options if accepts(command, o)} for command in COMMANDS}


def make(target, *variables):
    build = os.path.relpath(Path(COREWALK).parent, ROOT)
    skip_build = f"--assume-old={build}/corewalk"
    cores.run("make", "-C", ROOT, skip_build, f"BUILD={build}", target, *variables)


def test_install_and_uninstall(tmp_path):
    stage = tmp_path / "with space"
    variables = [f"DESTDIR={stage}", "PREFIX=/opt/tools"]
    make("install", *variables)
    prefix = stage / "opt/tools"
    assert {str(file.relative_to(prefix)) for file in stage.rglob("*") if file.is_file()} == {
        "bin/corewalk",
        "lib/systemd/system/corewalk.service",
        "lib/sysusers.d/corewalk.conf",
        "lib/tmpfiles.d/corewalk.conf",
        "share/bash-completion/completions/corewalk",
        "share/man/man1/corewalk.1",
        "share/zsh/site-functions/_corewalk",
    }
    unit = (prefix / "lib/systemd/system/corewalk.service").read_text()
    assert "\nExecStart=/opt/tools/bin/corewalk watch\n" in unit
    assert "systemd-sysusers /opt/tools/lib/sysusers.d/corewalk.conf\n" in unit
    assert cores.run(prefix / "bin/corewalk", "--version").startswith("corewalk ")
    make("uninstall", *variables)
    assert not [file for file in stage.rglob("*") if file.is_file()]


def test_versions_agree():
    version = corewalk("--version").stdout.decode().split()[1]
    assert (PACKAGING / "debian/changelog").read_text().startswith(f"corewalk ({version}) ")
    assert re.search("^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] == version


def test_package_is_built_with_the_libraries_that_the_checkout_needs():
    control = (PACKAGING / "debian/control").read_text()
    listed = (ROOT / "tools/packages/build.txt").read_text()
    needed = set(re.findall(r"^\S+-dev\b", listed, re.M)) - {"libc6-dev"}
    assert set(re.findall(r"\S+-dev\b", control)) == needed


def test_manual_page_describes_each_option(documented):
    page = (PACKAGING / "corewalk.1").read_text().replace("\\-", "-")
    assert options_in("\n".join(re.findall(r"^\.TP\n(.*)", page, re.M))) == documented


def completions(shell, typed, folder):
    """What an interactive shell lists for each line, when Tab is pressed at its end."""
    if shell == "bash":
        library = Path("/usr/share/bash-completion/bash_completion")
        if not library.exists():
            cores.need("bash-completion")
        command = ["bash", "--norc", "--noprofile", "-i"]
        setup = f". {library}; . {PACKAGING}/corewalk.bash; bind 'TAB: possible-completions'"
    else:
        (folder / "_corewalk").write_bytes((PACKAGING / "corewalk.zsh").read_bytes())
        command = [cores.need("zsh"), "-f", "-i"]
        setup = f"fpath=({folder} $fpath); autoload compinit; compinit -uD"
        setup += "; bindkey -e; bindkey '^I' list-choices"

    ours, theirs = pty.openpty()
    environment = {"PATH": os.defpath, "HOME": folder, "TERM": "vt100", "LINES": "200", "PS1": ">"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen(
        command, cwd=folder, env=environment, start_new_session=True, **streams
    )

    def type_and_read(keys):
        os.write(ours, f"{keys}echo END$((1+1))\n".encode())
        screen = b""
        while not re.search(rb"END2.*\x1b\[\?2004h", screen, re.S):  # the line editor is back
            assert select.select([ours], [], [], 120)[0], screen
            screen += os.read(ours, 65536)
        return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]|\0", " ", screen.decode())

    try:
        type_and_read(f"{setup}; ")
        return [type_and_read(f"corewalk {line}\t\x15") for line in typed]
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion_offers_what_each_command_accepts(shell, accepted, tmp_path):
    screens = completions(shell, [f"{command} --" for command in COMMANDS], tmp_path)
    offered = [options_in(screen) - {"--version"} for screen in screens]
    assert dict(zip(COMMANDS, offered, strict=True)) == accepted


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion_offers_commands_values_and_files(shell, tmp_path):
    (tmp_path / "core.17").touch()
    one_core, many = re.findall(r": (text, .*)", corewalk("--help").stdout.decode())
    expected = {
        "": [*COMMANDS[1:], "core.17"],
        "--format ": one_core.split(", "),
        "triage --format=": many.split(", "),
        "run --fail-on ": ["never", "crash", "new"],
        "run -- sha2": ["sha256sum"],
        "triage ": ["core.17"],
    }
    for words, screen in zip(
        expected.values(), completions(shell, expected, tmp_path), strict=True
    ):
        assert set(words) <= set(screen.split()), screen


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        (["--keep-days", "0"], "takes a number"),
        (["--keep-size", "1G"], "takes a number"),
        (["--keep-repeats"], "needs a value"),
        (["--format=json"], "no option --format"),
        (["core"], "takes no argument"),
    ],
)
def test_watch_refuses_wrong_usage(arguments, complaint):
    assert complaint in corewalk("watch", *arguments, status=2).stderr.decode()
