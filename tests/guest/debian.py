"""Debian guests with systemd. Each suite's root is made once, and kept outside the checkout."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import cores
from guest.machine import X86_64, Machine, make_disk

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("GUEST_CACHE", "/var/cache/corewalk-guest"))

AGENT_UNIT = f"""\
[Unit]
Wants=dbus.socket
After=dbus.socket
[Service]
Environment=HOME=/root SYSTEMD_PAGER= DEBUGINFOD_URLS=
ExecStart=/bin/bash /agent.sh {X86_64.agent_port}
LimitCORE=infinity
"""
KERNEL_OPTIONS = [
    "init=/lib/systemd/systemd systemd.wants=agent.service",
    "systemd.mask=getty.target systemd.mask=timers.target",
    "systemd.default_timeout_start_sec=600",
]


@contextlib.contextmanager
def cached(folder, recipe):
    """Yields whether `folder` must be made, because it is incomplete or from another recipe."""
    folder.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256(recipe).hexdigest()
    with open(folder / "recipe", "a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        stale = stamp.read() != digest
        if stale:
            stamp.truncate(0)
        yield stale
        if stale:
            stamp.write(digest)


def system(suite):
    """The folder that holds the suite's `root` and `vmlinuz`."""
    script = HERE / "make-root.sh"
    with cached(CACHE / suite, script.read_bytes()) as stale:
        if stale:
            cores.run(script, suite, CACHE / suite)
    return CACHE / suite


def dependencies(suite, package):
    """The packages of this host's release that the guest lacks for `package` and its downloads."""
    status = system(suite) / "root/var/lib/dpkg/status"
    folder = CACHE / suite / "dependencies"
    wanted = cores.run("dpkg-deb", "--field", package, "Depends").strip() + ", libdebuginfod1"
    with cached(folder, wanted.encode() + status.read_bytes()) as stale:
        if stale:
            for old in folder.glob("*.deb"):
                old.unlink()
            settings = [f"Dir::State::status={status}", f"Dir::Cache={folder}"]
            settings += [f"Dir::Cache::archives={folder}", "APT::Sandbox::User=root"]
            settings += ["Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=", "Debug::NoLocking=1"]
            options = [f"-o{setting}" for setting in settings]
            download = ["-y", "--download-only", "--no-install-recommends"]
            cores.run("apt-get", *options, *download, "satisfy", wanted)
    return sorted(folder.glob("*.deb"))


@contextlib.contextmanager
def boot(suite, payload, console):
    """A running guest, which has the folder `payload` as /payload."""
    base = system(suite)
    cores.need(X86_64.emulator)
    with tempfile.TemporaryDirectory(dir=base) as scratch:
        root, disk = Path(scratch, "root"), Path(scratch, "disk")
        subprocess.run(["cp", "--archive", "--link", base / "root", root], check=True)
        shutil.copytree(payload, root / "payload")
        shutil.copy(HERE / "agent.sh", root)
        (root / "etc/systemd/system/agent.service").write_text(AGENT_UNIT)
        make_disk(root, disk)
        machine = Machine(X86_64, base / "vmlinuz", disk, " ".join(KERNEL_OPTIONS), console)
        try:
            machine.start()
            yield machine
        finally:
            machine.stop()
