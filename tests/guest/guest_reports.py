"""What corewalk.service makes of each kind of entry."""

import json
from datetime import datetime

import pytest

import cores
from guest.conftest import HERE
from guest.host import DUMP_ID, REPORTS, UIDS
from product import frame_of, functions


def assert_complete(report):
    assert report["crash"]["cause"] == "bad-jump"
    line = frame_of(report["threads"][0], "dispatch")["line"]
    assert line == cores.marked_line(HERE / "crasher.c", "call")


def assert_without_core(report, reason):
    assert report["threads"] == []
    assert report["crash"]["signal"] == "SIGSEGV"
    assert report["process"]["executable"] == "/payload/crasher"
    assert reason in report["warnings"][0]


def test_crash_of_a_service_gets_a_report_and_a_journal_entry(host):
    host.run("systemd-run --unit ledger -p LimitCORE=infinity -E TOKEN=hunter2 /payload/ledger")
    match = f"{DUMP_ID} COREDUMP_UNIT=ledger.service"
    host.wait_until(f"journalctl -q {match} | grep .")
    (dump,) = host.journal(match, fields=["COREDUMP_PID", "COREDUMP_TIMESTAMP"])
    pid = int(dump["COREDUMP_PID"])
    own_fields = [f"COREWALK_{name}" for name in ("SUMMARY", "CAUSE", "FINGERPRINT", "REPORT")]
    (entry,) = host.announcements([pid], [*own_fields, "MESSAGE", "_SYSTEMD_UNIT"])
    report = host.read_report(entry["COREWALK_REPORT"])

    crash, system = report["crash"], report["system"]
    assert crash["cause"] == "null-dereference"
    line = frame_of(report["threads"][0], "post_entry")["line"]
    assert line == cores.marked_line("ledger.c", "post_entry")
    assert "main" in functions(report["threads"][1])
    assert (system["unit"], system["host"]) == ("ledger.service", "guest")
    assert (system["boot_id"], system["pid"], system["uid"]) == (dump["_BOOT_ID"], pid, 0)
    seconds = int(dump["COREDUMP_TIMESTAMP"]) // 10**6
    assert datetime.fromisoformat(system["time"]).timestamp() == seconds

    for field in ("summary", "cause", "fingerprint"):
        assert entry[f"COREWALK_{field.upper()}"] == crash[field]
    assert entry["MESSAGE"] == f"/payload/ledger[{pid}]: {crash['summary']}"
    assert entry["_SYSTEMD_UNIT"] == "corewalk.service"

    host.run(f"coredumpctl -q dump {pid} -o /tmp/core; grep -q hunter2 /tmp/core; rm /tmp/core")
    assert "hunter2" not in json.dumps(report)
    modes = host.output(f"stat -c %U:%a /var/lib/corewalk {REPORTS} {entry['COREWALK_REPORT']}")
    assert modes.split() == ["root:700", "root:700", "root:600"]


@pytest.mark.parametrize(
    "user, path", [("alice", "/home/alice/own"), ("root", "/tmp/temporary"), ("root", "/root/own")]
)
def test_private_programs_under_home_and_tmp_get_names(host, user, path):
    host.run(f"install -m 700 -o {user} /payload/crasher {path}")
    report = host.report(host.crash(path, user))
    assert_complete(report)
    system = report["system"]
    assert system["uid"] == UIDS[user]
    assert (system["package_name"], system["package_version"]) == ("crasher-tools", "1.2-3")


def test_debuginfod_supplies_a_program_that_is_gone(host):
    serve = f"/bin/bash /payload/serve.sh {'5a' * 20} /payload/genuine"
    listen = "systemd-socket-activate --listen 127.0.0.1:8002 --accept --inetd"
    host.run(f"systemd-run --unit server {listen} {serve}")
    host.wait_until("grep ':1F42 .* 0A ' /proc/net/tcp")
    settings = ["PrivateNetwork=no", "Environment=DEBUGINFOD_URLS=http://127.0.0.1:8002"]
    with host.service_settings(*settings):
        with host.stopped():
            host.run("cp /payload/genuine /tmp/gone")
            pid = host.crash("/tmp/gone", "bob")
            host.run("rm /tmp/gone")
        report = host.report(pid)
    host.run("systemctl stop server")
    assert "genuine" in functions(report["threads"][0])
    assert host.output(f"stat -c %U /var/cache/corewalk/{UIDS['bob']}/debuginfod") == "bob"


def test_hostile_program_name_stays_text(host):
    name = r"$'/tmp/a\e[2J\nMESSAGE=b'"
    host.run(f"cp /payload/crasher {name}")
    (entry,) = host.announcements([host.crash(name, "alice")], ["MESSAGE"])
    assert entry["MESSAGE"].startswith(r"/tmp/a\x1b[2J")
    assert "\n" not in entry["MESSAGE"]


def test_entry_with_no_core(host):
    with host.coredump_settings("Storage=none"):
        pid = host.crash()
    assert_without_core(host.report(pid), "stored no core")


def test_core_that_has_expired(host):
    with host.stopped():
        pid = host.crash()
        host.run(f"rm /var/lib/systemd/coredump/core.*.{pid}.*")
    assert_without_core(host.report(pid), "No such file")


def test_core_that_cannot_be_read_does_not_hold_up_the_next(host):
    with host.stopped():
        spoilt, sound = host.crash(), host.crash()
        host.run(f"echo rubbish | tee /var/lib/systemd/coredump/core.*.{spoilt}.*")
    assert_without_core(host.report(spoilt), "could not be analysed")
    assert_complete(host.report(sound))


def test_truncated_core(host):
    with host.coredump_settings("ProcessSizeMax=64K", "ExternalSizeMax=64K"):
        pid = host.crash("/payload/ledger")
    report = host.report(pid)
    assert report["core"]["truncated"]
    assert "post_entry" in functions(report["threads"][0])


def test_core_stored_in_the_journal(host):
    with host.coredump_settings("Storage=journal"):
        pid = host.crash()
    (dump,) = host.journal(DUMP_ID, f"COREDUMP_PID={pid}", fields=["COREDUMP_FILENAME"])
    assert "COREDUMP_FILENAME" not in dump
    assert_complete(host.report(pid))
