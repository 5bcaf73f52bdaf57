"""An emulated machine with no network, and a way to run commands in it.

Nothing here knows what the guest is. It only has to run agent.sh on a serial port.
"""

import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

# Seconds for any one step. Only a failing test waits this long, even on a loaded host.
PATIENCE = 600


@dataclass(frozen=True)
class Board:
    """How to emulate one architecture."""

    emulator: str
    # They attach the drive `disk`, and the character devices `console` and `agent`.
    options: tuple[str, ...]
    kernel_options: str
    agent_port: str


X86_64 = Board(
    emulator="qemu-system-x86_64",
    options=(
        *("-device", "nvme,drive=disk,serial=disk"),
        *("-serial", "chardev:console", "-serial", "chardev:agent"),
    ),
    kernel_options="root=/dev/nvme0n1 console=ttyS0 no_timer_check",
    agent_port="/dev/ttyS1",
)


def make_disk(root, image, size="2G"):
    """A sparse ext4 image of a folder, with no space reserved for root."""
    image.touch()
    subprocess.run(["mke2fs", "-qF", "-t", "ext4", "-m", "0", "-d", root, image, size], check=True)


def wait_for(condition, what):
    """The first true value of `condition()`. It leaves the guest most of its one processor."""
    deadline = time.monotonic() + PATIENCE
    while True:
        started = time.monotonic()
        if value := condition():
            return value
        assert started < deadline, f"gave up waiting for {what}"
        time.sleep(0.2 + time.monotonic() - started)


class Machine:
    def __init__(self, board: Board, kernel: Path, disk: Path, kernel_options: str, console: Path):
        self.console = console
        common = "rootwait rw quiet panic=-1 mitigations=off"
        self.command = [
            *(board.emulator, "-accel", "tcg", "-m", "1024", "-no-reboot"),
            *("-nodefaults", "-nic", "none", "-display", "none", "-kernel", kernel),
            *("-append", f"{board.kernel_options} {common} {kernel_options}"),
            *("-drive", f"id=disk,file={disk},format=raw,if=none,cache=unsafe"),
            *("-chardev", f"file,id=console,path={console},append=on"),
            *board.options,
        ]
        self.emulator = None

    def start(self):
        """Returns when the agent is ready."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.emulator = subprocess.Popen(
                [*self.command, "-chardev", f"socket,id=agent,fd={theirs.fileno()}"],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
            ours.settimeout(PATIENCE)
            self.port = ours.makefile("rwb")
        while not self.read_line().endswith(b"agent ready\n"):
            pass

    def stop(self):
        """Cuts the power."""
        if self.emulator:
            self.emulator.kill()
            self.emulator.wait()
            self.emulator = None

    def reboot(self, command):
        """`command` shuts the guest down."""
        self.send(command)
        self.emulator.wait(PATIENCE)
        self.start()

    def read_line(self):
        try:
            line = self.port.readline()
        except OSError:
            line = None
        assert line, f"the guest is silent:\n{self.console.read_text(errors='replace')[-4000:]}"
        return line

    def send(self, script):
        self.port.write(script.encode() + b"\0")
        self.port.flush()

    def run(self, script, status=0):
        """Runs a bash script as root, under `set -e`. A `status` of None accepts any."""
        self.send(script)
        code, *sizes = map(int, self.read_line().split())
        out, err = (self.port.read(size).decode(errors="replace") for size in sizes)
        assert status in (None, code), f"status {code} from: {script}\n{out}\n{err}"
        return subprocess.CompletedProcess(script, code, out, err)

    def output(self, script):
        return self.run(script).stdout.strip()

    def wait_until(self, script):
        """Repeats a script until it succeeds, and returns its output."""

        def succeeded():
            done = self.run(script, status=None)
            return done.returncode == 0 and done

        return wait_for(succeeded, script).stdout.strip()
