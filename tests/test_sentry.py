"""The Sentry formats, checked offline with Sentry's own tools. Nothing is sent anywhere."""

import json
import os
import uuid

import pytest

import cores
from made_reports import HOSTILE, frame, hostile_report, made_report, render, thread
from product import ROOT, corewalk, functions, report

TOOLS = ROOT / "tests/sentry"
PARSE_ENVELOPE = """
import { readFileSync } from "node:fs";
import { parseEnvelope } from "@sentry/core";
console.log(JSON.stringify(parseEnvelope(new Uint8Array(readFileSync(0)))));
"""


@pytest.fixture
def modules():
    if not (TOOLS / "node_modules").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"run npm install in {TOOLS}")
    return TOOLS / "node_modules"


def event_of(core):
    return json.loads(corewalk("--format", "sentry", core).stdout)


def frames_of(event):
    return event["exception"]["values"][0]["stacktrace"]["frames"]


def test_an_event_tells_the_crash(ledger_core):
    event, parsed = event_of(ledger_core), report(ledger_core)
    (exception,) = event["exception"]["values"]
    crashed = parsed["threads"][0]
    assert uuid.UUID(event["event_id"]).version == 4 and len(event["event_id"]) == 32
    assert event["timestamp"] == int(ledger_core.stat().st_mtime)
    assert (event["platform"], event["level"]) == ("native", "fatal")
    assert event["fingerprint"] == [parsed["crash"]["fingerprint"]]
    signal = {"number": 11, "name": "SIGSEGV", "code": 1, "code_name": "SEGV_MAPERR"}
    assert exception["mechanism"]["meta"]["signal"] == signal
    assert exception["thread_id"] == crashed["tid"]
    assert event["threads"]["values"][0] == {"id": crashed["tid"], "crashed": True, "current": True}
    assert [entry.get("function") for entry in frames_of(event)] == functions(crashed)[::-1]
    in_app = {os.path.basename(entry["package"]): entry["in_app"] for entry in frames_of(event)}
    assert in_app == {"ledger": True, "libc.so.6": False}


@pytest.mark.parametrize("build_id", ["sha1", "0x0102030405060708"])
def test_debug_ids_are_those_of_sentry_cli(tmp_path, modules, build_id):
    program = cores.build(tmp_path / "ledger", "ledger.c", link=[f"-Wl,--build-id={build_id}"])
    images = event_of(cores.crash(tmp_path, program))["debug_meta"]["images"]
    (image,) = (image for image in images if image["code_file"] == str(program))
    command = [modules / ".bin/sentry-cli", "debug-files", "check", "--json", program]
    offline = {**os.environ, "SENTRY_DISABLE_UPDATE_CHECK": "true"}
    (variant,) = json.loads(cores.run(*command, env=offline))["variants"]
    assert (image["debug_id"], image["code_id"]) == (variant["debug_id"], variant["code_id"])


def test_sentry_parses_an_envelope_with_hostile_text(tmp_path, modules):
    made = hostile_report("語".join(HOSTILE))
    envelope = render(tmp_path, made, "sentry-envelope")
    script = ["node", "--input-type=module", "-e", PARSE_ENVELOPE]
    header, [(item, payload)] = json.loads(cores.run(*script, input=envelope, cwd=modules.parent))
    # A payload with a stated length comes back as bytes.
    event = json.loads(bytes(payload.values()))
    assert item == {"type": "event", "length": len(envelope.split("\n")[2].encode())}
    assert event == json.loads(render(tmp_path, made, "sentry"))
    assert header["event_id"] == event["event_id"]


def test_the_debug_id_of_a_big_endian_file_is_not_swapped(tmp_path):
    modules = [{"path": "/opt/app", "build_id": "0102030405060708"}]
    made = made_report(core={"big_endian": True}, modules=modules)
    (image,) = json.loads(render(tmp_path, made, "sentry"))["debug_meta"]["images"]
    assert image["debug_id"] == "01020304-0506-0708-0000-000000000000"


def test_a_guessed_frame_says_so(tmp_path):
    made = made_report(threads=[thread(1, [frame("a"), frame("b", trust="scan")])])
    frames = frames_of(json.loads(render(tmp_path, made, "sentry")))
    assert [entry.get("vars") for entry in frames] == [{"(guessed by)": "scan"}, None]


@pytest.mark.parametrize(
    "threads, frames, name", [(2000, 10, ""), (1, 400, "\x01" * 4000)], ids=["wide", "long"]
)
def test_a_huge_report_fits_and_keeps_both_ends_of_the_crash(tmp_path, threads, frames, name):
    def stack(tid):
        return [
            frame(f"{tid}.{depth}{name}", file="d/" * 300, pc=hex(tid + 1))
            for depth in range(frames)
        ]

    made = made_report(threads=[thread(tid, stack(tid)) for tid in range(threads)])
    text = render(tmp_path, made, "sentry")
    kept = frames_of(json.loads(text))
    assert 100_000 < len(text.encode()) <= 1_000_000
    assert kept[-1]["function"].rstrip("\x01") == "0.0"
    assert kept[0]["function"].rstrip("\x01") == f"0.{frames - 1}"
