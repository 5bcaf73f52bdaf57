"""The text report."""

import re

import pytest

from made_reports import HOSTILE, frame, hostile_report, made_report, render, thread, triage
from product import corewalk, report


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def stack_of(folder, frames, **members):
    text = render(folder, made_report(threads=[thread(1, frames, **members)]))
    return lines_of(text.split("Thread 1\n")[1])


def test_three_lines_route_the_bug(ledger_core):
    crash = report(ledger_core)["crash"]
    text = corewalk(ledger_core).stdout.decode()
    assert lines_of(text)[0] == f"ledger: {crash['summary']}"
    assert re.match(rf"Signal SIGSEGV \(SEGV_MAPERR\).* at {crash['address']}", lines_of(text)[1])
    assert lines_of(text)[2] == f"Signature {crash['signature']} [{crash['fingerprint']}]"
    assert re.search(r"\n\nThread \d+ \(crashed\)\n  #0 +add_amount .*\n> #1 +post_entry ", text)
    assert "\x1b" not in text


def test_each_kind_of_frame_is_marked(tmp_path):
    frames = [
        frame("a", kind="inline", file="a.h", line=3, blamed=True),
        frame("b", kind="tail-call"),
        frame("c", kind="interpreted", file="c.py", line=5),
        frame("__restore_rt", signal_trampoline=True, module_offset="0x30"),
        frame(None, trust="scan", follows_gap=True, module=None, module_offset=None),
        frame("d", trust="frame-pointer", omitted_before=100),
        frame("e", variables=[{"name": "n", "type": "int", "value": None, "argument": True}]),
    ]
    assert stack_of(tmp_path, frames, stop_reason="memory-missing") == [
        "> #0 a a.h:3 [inlined]",
        "#1 b app+0x1062 [tail call]",
        "#2 c c.py:5 [interpreted]",
        "#3 <signal handler called> app+0x30",
        "... frames are lost here",
        "? #4 ?? 0x1000 [guessed by scanning]",
        "... 100 more frames (--max-frames 0 keeps all)",
        "? #105 d app+0x1064 [guessed from the frame pointer]",
        "#106 e app+0x1065",
        "arg n = <optimised out> (int)",
        "... the rest of the stack is not in the core",
    ]


def test_recursion_is_folded_and_frames_keep_their_numbers(tmp_path):
    frames = [frame(name) for name in "x" + "ab" * 500 + "m"]
    assert stack_of(tmp_path, frames)[1:] == [
        "#1 a app+0x1061",
        "#2 b app+0x1062",
        "... #1 to #2 repeat 499 more times",
        "#1001 m app+0x106d",
    ]


def test_identical_threads_are_folded_but_not_those_of_a_deadlock(tmp_path):
    def waiting(tid, owner):
        wait = {"kind": "mutex", "address": hex(owner), "owner_tid": owner}
        return thread(tid, [frame("lock")], wait=wait)

    idle = [
        thread(tid, [frame("idle")], wait={"kind": "condition", "address": hex(tid)})
        for tid in range(10, 110)
    ]
    crash = {"cause": "deadlock", "deadlock": [2, 3]}
    made = made_report(threads=[*idle, waiting(2, 3), waiting(3, 2)], crash=crash)
    lines = lines_of(render(tmp_path, made))
    deadlocked = [
        "Thread 2, waiting on mutex 0x3, held by thread 3",
        "Thread 3, waiting on mutex 0x2, held by thread 2",
    ]
    assert "Deadlock thread 2 waits for 3, which waits for 2" in lines
    assert [line for line in lines if "waiting" in line] == [
        "100 threads (10, 11, 12, 13, 14, 15, ...), waiting on condition",
        *deadlocked,
    ]
    brief = lines_of(triage(tmp_path, [made], "text"))
    assert [line for line in brief if "waiting" in line] == deadlocked


def test_only_modules_that_need_attention_are_listed(tmp_path):
    modules = [
        {"path": "/fine", "status": "verified"},
        {"path": "/idle", "status": "unused"},
        {"path": "/gone", "status": "missing", "build_id": "ab12", "note": "pass --search"},
        {"path": "/doubtful", "status": "unverified", "note": "it was cut"},
        {"path": "/bare1", "status": "verified", "note": "build with -g"},
        {"path": "/bare2", "status": "verified", "note": "build with -g"},
    ]
    text = render(tmp_path, made_report(modules=modules, warnings=["it was cut"]))
    assert lines_of(text.split("Modules\n")[1]) == [
        "/gone [missing] build-id ab12",
        "pass --search",
        "/doubtful [unverified]",
        "/bare1",
        "/bare2",
        "build with -g",
        "",
        "Warnings",
        "it was cut",
    ]


def test_a_report_needs_no_threads(tmp_path):
    system = {"host": "db1", "unit": "app.service", "uid": 0, "occurrences": 3}
    lines = lines_of(render(tmp_path, made_report(path=None, threads=[], system=system)))
    assert lines[-1] == "System db1, app.service, uid 0, 3 times"


def test_a_brief_stack_still_reaches_the_blamed_frame(tmp_path):
    frames = [frame(chr(0x100 + number)) for number in range(100)]
    frames[40]["blamed"] = True
    lines = lines_of(triage(tmp_path, [made_report(threads=[thread(1, frames)])], "text"))
    assert lines[lines.index("... 24 more frames") + 1].startswith("> #40 ")
    assert lines[-1] == "... 44 more frames"


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_text_from_a_core_cannot_steer_a_terminal_or_forge_a_line(tmp_path, text):
    shown = render(tmp_path, hostile_report(text))
    assert all(line.isprintable() for line in shown.split("\n"))
    assert not re.search("^# heading", shown, re.MULTILINE)


def test_a_long_signature_goes_on_in_the_next_line(tmp_path):
    labels = [letter * 30 for letter in "abcd"]
    text = render(tmp_path, made_report(crash={"signature": " | ".join(labels)}))
    assert f"Signature  {labels[0]} | {labels[1]}\n           | {labels[2]} | " in text


def test_rusts_library_is_shown_without_its_commit(tmp_path):
    frames = [frame("abort", file=f"/rustc/{'5' * 40}/library/std/src/process.rs", line=9)]
    text = render(tmp_path, made_report(threads=[thread(1, frames)]))
    assert "abort  library/std/src/process.rs:9" in text


@pytest.mark.parametrize(
    ("cause", "number", "title"),
    [("abort", 6, " (crashed)"), ("killed", 3, " (signalled)"), ("snapshot", None, "")],
)
def test_only_a_thread_at_fault_is_said_to_have_crashed(tmp_path, cause, number, title):
    text = render(tmp_path, made_report(crash={"cause": cause, "signal_number": number}))
    assert f"\nThread 1{title}\n" in text
