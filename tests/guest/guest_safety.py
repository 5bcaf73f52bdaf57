"""The service runs as root, on entries and cores that any user can make."""

import json

import pytest

from guest.host import DUMP_ID, FORGED_PID, REPORT_ID, UIDS, as_user
from product import functions


@pytest.mark.parametrize(
    "user, mode, worker_user",
    [("alice", "755", "alice"), ("alice", "4755", "corewalk"), ("root", "755", "corewalk")],
)
def test_worker_has_no_privileges(host, user, mode, worker_user):
    program = f"/usr/local/bin/{user}-{mode}"
    host.run(f"install -m {mode} /payload/crasher {program}")
    with host.held_worker(program, user) as (pid, worker):
        status = host.process_status(worker)
        within_reach = host.output(f"readlink /proc/{worker}/fd/*; cat /proc/{worker}/maps")
    assert set(status["Uid"]) == {host.output(f"id -u {worker_user}")}
    assert "0" not in status["Gid"] + status["Groups"]
    assert int(status["CapPrm"][0], 16) == 0
    assert status["NoNewPrivs"] == ["1"]
    assert ".journal" not in within_reach and "/reports" not in within_reach
    assert "dispatch" in functions(host.report(pid)["threads"][0])


def test_users_cannot_poison_or_read_each_others_results(host):
    def crashed_in(pid):
        return functions(host.report(pid)["threads"][0])

    host.run("install -o alice /payload/impostor /home/alice/twin")
    host.run("install -o bob /payload/genuine /home/bob/twin")
    assert "impostor" in crashed_in(host.crash("/home/alice/twin", "alice"))
    assert "genuine" in crashed_in(host.crash("/home/bob/twin", "bob"))

    with host.stopped():
        pid = host.crash("/home/alice/twin", "alice")
        host.run(f"{as_user('alice')} ln -sf /home/bob/twin /home/alice/twin")
    assert "genuine" not in json.dumps(host.report(pid))

    caches = host.output(f"cd /var/cache/corewalk; stat -c %U:%a {UIDS['alice']} {UIDS['bob']}")
    assert caches.split() == ["alice:700", "bob:700"]


def test_look_alike_entries_are_ignored(host):
    pid = host.crash()
    host.announcements([pid])
    names = [f"COREDUMP_{name}" for name in ("FILENAME", "TIMESTAMP", "SIGNAL", "EXE")]
    (real,) = host.journal(DUMP_ID, f"COREDUMP_PID={pid}", fields=names)
    copied = " ".join([DUMP_ID, "MESSAGE=fake", *(f"{name}={real[name]}" for name in names)])
    before = host.journal(REPORT_ID, fields=["_UID"])

    def log(user, uid):
        claims = f"COREDUMP_UID={uid} COREDUMP_PID={FORGED_PID} COREDUMP_DUMPABLE=1"
        return f"printf '%s\\n' {copied} {claims} | {as_user(user)} logger --journald"

    host.run(f"{log('alice', 0)}; {log('root', 0)}")
    # The sender has ended by the time journald looks for its unit.
    journald = host.output("systemctl show --value -p MainPID systemd-journald")
    host.run(f"kill -STOP {journald}; {log('alice', UIDS['alice'])}; kill -CONT {journald}")
    host.run("journalctl --sync")

    fakes = host.journal(DUMP_ID, f"COREDUMP_PID={FORGED_PID}", fields=["_UID"])
    assert len(fakes) == 3
    host.wait_until_caught_up()
    assert host.journal(REPORT_ID, fields=["_UID"]) == before


def test_real_entry_whose_unit_journald_missed_is_reported(host):
    journald = host.output("systemctl show --value -p MainPID systemd-journald")
    daemons = int(host.run("systemctl is-active systemd-coredumpd", status=None).returncode == 0)
    host.run("install -o bob /payload/crasher /home/bob/unproven")
    host.run(f"kill -STOP {journald}")
    try:
        pid = int(host.output(f"{as_user('bob')} /home/bob/unproven & echo $!; wait"))
        host.wait_until(f"ls /var/lib/systemd/coredump/core.*.{pid}.*")
        host.wait_until(f"[ $(grep -ls coredump /proc/[0-9]*/cgroup | wc -l) = {daemons} ]")
    finally:
        host.run(f"kill -CONT {journald}")
    assert "dispatch" in functions(host.report(pid)["threads"][0])
    (entry,) = host.journal(DUMP_ID, f"COREDUMP_PID={pid}", fields=["_SYSTEMD_UNIT"])
    if "_SYSTEMD_UNIT" in entry:
        pytest.skip("this journald finds the unit of a sender that has ended")
