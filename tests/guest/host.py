"""A guest as its administrator sees it: crashes, the journal, and corewalk.service."""

import contextlib
import json
import shlex

import product
from guest.machine import wait_for

REPORTS = "/var/lib/corewalk/reports"
CURSORS = "/var/lib/corewalk/cursors"
DUMP_ID = "MESSAGE_ID=fc2e22bc6ee647b6b90729ab34a250b1"
REPORT_ID = "MESSAGE_ID=5b0c6f1e8a7d4c39b2e4d1a96f03c875"
FORGED_PID = 99999
UIDS = {"root": 0, "alice": 1001, "bob": 1002}


def as_user(user):
    """A prefix for a command."""
    return f"setpriv --reuid {user} --regid {user} --init-groups"


class Host:
    def __init__(self, machine):
        self.machine = machine
        self.run = machine.run
        self.output = machine.output
        self.wait_until = machine.wait_until

    def this_boot(self):
        """A match for `journal`. Pids repeat from boot to boot."""
        uuid = self.output('echo "$(</proc/sys/kernel/random/boot_id)"')
        return f"_BOOT_ID={uuid.replace('-', '')}"

    def journal(self, *matches, fields):
        """Some fields of the entries of this boot and of earlier ones."""
        options = f"-q --all -o json --output-fields={','.join(fields)}"
        lines = self.output(f"journalctl {options} {' '.join(matches)}").splitlines()
        return [json.loads(line) for line in lines]

    def wait_for_log(self, text):
        self.wait_until(f"journalctl -q -t corewalk -o cat | grep -F '{text}'")

    def crash_all(self, commands):
        """Runs (user, command) pairs at once. Returns their pids when systemd has logged them."""
        starts = (f"{as_user(user)} {command} &>/dev/null & echo $!" for user, command in commands)
        pids = [int(pid) for pid in self.output("\n".join([*starts, "wait"])).split()]
        matches = [self.this_boot(), DUMP_ID, *(f"COREDUMP_PID={pid}" for pid in pids)]
        wait_for(lambda: len(self.journal(*matches, fields=["_UID"])) >= len(pids), "systemd")
        return pids

    def crash(self, command="/payload/crasher", user="root"):
        return self.crash_all([(user, command)])[0]

    def announcements(self, pids, fields=("COREWALK_REPORT",)):
        """Waits for corewalk's journal entries on these crashes: one each, in the same order."""
        matches = [self.this_boot(), REPORT_ID, *(f"COREWALK_PID={pid}" for pid in pids)]

        def all_logged():
            entries = self.journal(*matches, fields=["COREWALK_PID", *fields])
            return len(entries) >= len(pids) and entries

        entries = wait_for(all_logged, f"reports on {pids}")
        assert sorted(int(entry["COREWALK_PID"]) for entry in entries) == sorted(pids)
        return sorted(entries, key=lambda entry: pids.index(int(entry["COREWALK_PID"])))

    def read_report(self, path):
        report = json.loads(self.output(f"cat {path}"))
        product.validator().validate(report)
        return report

    def report(self, pid):
        (entry,) = self.announcements([pid])
        return self.read_report(entry["COREWALK_REPORT"])

    def wait_until_caught_up(self):
        last = self.journal("-n1", self.this_boot(), DUMP_ID, fields=["_UID"])[0]
        self.wait_until(f"grep -F '{last['__CURSOR']}' {CURSORS}/{last['_BOOT_ID']}")

    def main_pid(self):
        return int(self.output("systemctl show --value -p MainPID corewalk"))

    def process_status(self, pid):
        lines = self.output(f"cat /proc/{pid}/status").splitlines()
        return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}

    @contextlib.contextmanager
    def stopped(self):
        self.run("systemctl stop corewalk")
        try:
            yield
        finally:
            self.run("systemctl start corewalk")

    @contextlib.contextmanager
    def service_settings(self, *settings):
        folder = "/run/systemd/system/corewalk.service.d"
        restart = "systemctl daemon-reload; systemctl restart corewalk"
        lines = shlex.join(["[Service]", *settings])
        self.run(f"mkdir {folder}; printf '%s\\n' {lines} >{folder}/test.conf; {restart}")
        try:
            yield
        finally:
            self.run(f"rm -r {folder}; {restart}")

    @contextlib.contextmanager
    def coredump_settings(self, *settings):
        folder = "/etc/systemd/coredump.conf.d"
        # systemd-coredumpd reads them once; without it, each crash does.
        reload = "systemctl try-reload-or-restart systemd-coredumpd || true"
        lines = f"'[Coredump]' {' '.join(settings)}"
        self.run(f"mkdir -p {folder}; printf '%s\\n' {lines} >{folder}/test.conf; {reload}")
        try:
            yield
        finally:
            self.run(f"rm {folder}/test.conf; {reload}")

    @contextlib.contextmanager
    def held_worker(self, program, user):
        """Yields the pid of a crash, and that of the worker, which is stuck opening `program`."""
        with self.stopped():
            pid = self.crash(program, user)
            holder = self.output(f"/payload/hold {program} &>/run/held & echo $!")
            self.wait_until("grep ready /run/held")
        try:
            yield pid, int(self.wait_until("grep -m1 -x '[0-9]*' /run/held"))
        finally:
            self.run(f"kill {holder}")
