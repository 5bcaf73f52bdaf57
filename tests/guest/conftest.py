import os
import shutil
from pathlib import Path

import pytest

import cores
from guest import debian
from guest.host import UIDS, Host

HERE = Path(__file__).resolve().parent


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    folder.chmod(0o755)
    cores.build(folder / "ledger", "ledger.c")
    cores.build(folder / "hold", HERE / "hold.c")
    note = '--package-metadata={"name":"crasher-tools","version":"1.2-3"}'
    cores.build(folder / "crasher", HERE / "crasher.c", link=["-Xlinker", note])
    # Different programs that claim to be one build.
    for name in ("genuine", "impostor"):
        link = [f"-DCULPRIT={name}", f"-Wl,--build-id=0x{'5a' * 20}"]
        cores.build(folder / name, HERE / "crasher.c", link=link)
    shutil.copy(HERE / "serve.sh", folder)
    return folder


@pytest.fixture(scope="session", params=os.environ.get("GUEST_SUITES", "bookworm").split())
def guest(request, programs, tmp_path_factory):
    """One guest for all the tests of a suite, with the package installed and its service on."""
    suite, package = request.param, Path(os.environ["GUEST_PACKAGE"])
    folder = tmp_path_factory.mktemp(suite)
    payload = shutil.copytree(programs, folder / "payload")
    shutil.copytree(os.environ["GUEST_STAGE"], payload / "stage")
    for needed in [package, *debian.dependencies(suite, package)]:
        shutil.copy(needed, payload)
    with debian.boot(suite, payload, folder / "console.log") as machine:
        for user in ("alice", "bob"):
            machine.run(f"useradd -m -u {UIDS[user]} {user}; chmod 700 /home/{user}")
        machine.run("dpkg --install /payload/*.deb")
        assert machine.run("systemctl is-active corewalk", status=None).stdout == "inactive\n"
        machine.run("systemctl enable --now corewalk")
        yield Host(machine)


@pytest.fixture
def host(guest, request):
    """The same, and the service's log for a test that fails."""
    failed_before = request.session.testsfailed
    yield guest
    if request.session.testsfailed > failed_before:
        print(guest.output("journalctl -q -t corewalk -n 15"))
