"""corewalk's own JSON as input: reports, triage results and baselines."""

import codecs
import json

import jsonschema
import pytest

from made_reports import baseline, failures, frame, made_report, save, thread, triage
from product import ROOT, corewalk, report, validator

# A real report, edited to use every member. Later releases must open it, so it never changes.
VERSION_1 = ROOT / "tests/stored/report-v1.json"


def sorted_keys(text):
    return json.dumps(json.loads(text), sort_keys=True, indent="\t").encode()


@pytest.mark.parametrize("form", ["text", "json", "sentry", "sentry-envelope"])
def test_a_stored_report_renders_as_its_core_does(tmp_path, ledger_core, form):
    stored = tmp_path / "stored"
    stored.write_bytes(corewalk("--format", "json", ledger_core).stdout)
    expected = corewalk("--format", form, ledger_core).stdout
    assert corewalk("--format", form, stored).stdout == expected
    assert corewalk("--format", form, "-", input=stored.read_bytes()).stdout == expected


def assert_holds(value, part):
    if isinstance(part, dict):
        for key in part:
            assert_holds(value[key], part[key])
    elif isinstance(part, list):
        for pair in zip(value, part, strict=True):
            assert_holds(*pair)
    else:
        assert value == part


def test_a_report_of_version_1_opens_with_nothing_lost():
    assert_holds(report(VERSION_1), json.loads(VERSION_1.read_text()))


def test_the_schema_names_every_member():
    def closed(schema):
        if not isinstance(schema, dict):
            return schema
        parts = {key: closed(value) for key, value in schema.items()}
        return {**parts, "additionalProperties": False} if "required" in schema else parts

    jsonschema.Draft202012Validator.check_schema(validator().schema)
    jsonschema.validate(report(VERSION_1), closed(validator().schema))


def test_a_triage_result_follows_its_schema(tmp_path):
    result = json.loads(triage(tmp_path, [made_report(), failures("x")], "json", status=None))
    schema = json.loads((ROOT / "docs/schema/triage.schema.json").read_text())
    resolver = jsonschema.RefResolver("", schema, {"report.schema.json": validator().schema})
    jsonschema.validate(result, schema, resolver=resolver)
    assert len(result["groups"]) == len(result["errors"]) == 1


def test_members_of_later_releases_are_passed_over(tmp_path):
    later = {"added": [{"a": "]}\\"}], **made_report(crash={"added": 1.5})}
    assert report(save(tmp_path / "later", later)) == report(save(tmp_path / "now", made_report()))


def test_a_later_schema_version_is_refused_by_name(tmp_path):
    path = tmp_path / "later.json"
    path.write_bytes(sorted_keys(json.dumps({**made_report(), "schema_version": 2, "crash": []})))
    done = corewalk(path, status=1)
    assert b"later.json: its schema_version is 2" in done.stderr and not done.stdout


def test_a_report_counts_for_its_occurrences(tmp_path):
    repeated = made_report("bb", system={"occurrences": 40})
    coreless = made_report("bb", None, threads=[])
    result = json.loads(triage(tmp_path, [made_report("aa"), coreless, repeated], "json"))
    assert [(group["count"], group["cores"]) for group in result["groups"]] == [
        (41, ["core"]),
        (1, ["core"]),
    ]
    assert result["groups"][0]["example"]["threads"]


def test_a_bad_line_is_named_and_costs_no_other(tmp_path):
    first, cut, last = (json.dumps(made_report(bug)).encode() for bug in ("aa", "bb", "cc"))
    log = tmp_path / "log.ndjson"
    log.write_bytes(b"\n".join([first, cut[:30], last, b"{\0"]))
    result = json.loads(corewalk("triage", "--format", "json", log, status=1).stdout)
    assert [group["fingerprint"] for group in result["groups"]] == ["aa", "cc"]
    assert [error["message"] for error in result["errors"]] == [
        "broken JSON at line 2: it is cut short"
    ]


def gate(folder, path, status):
    made = save(folder / "made.json", made_report("aa"))
    return corewalk("triage", "--baseline", path, "--fail-on", "new", made, status=status)


SAVED_AS = {
    "windows": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "sorted": sorted_keys,
    "floats": lambda text: json.dumps(json.loads(text, parse_int=float)).encode(),
    "minified": lambda text: json.dumps(json.loads(text), separators=(",", ":")).encode(),
}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("known, status", [("aa", 0), ("bb", 3)])
def test_a_baseline_survives_the_way_it_is_saved(tmp_path, way, known, status):
    path = tmp_path / "saved.json"
    path.write_bytes(SAVED_AS[way](triage(tmp_path, [made_report(known)], "json")))
    gate(tmp_path, path, status)


def test_a_baseline_of_no_crashes_makes_each_crash_new(tmp_path):
    gate(tmp_path, baseline(tmp_path), 3)


SOUND = '{"schema_version": 1, "groups": [{"fingerprint": "aa"}]}'
BROKEN = {
    "is empty": b"\n",
    "UTF-16": SOUND.encode("utf-16"),
    "cut short": SOUND[:-2].encode(),
    "line 2": f"{SOUND}\n<<<<<<< HEAD\n".encode(),
    "not a corewalk": b'{"groups": []}',
    'no "groups"': json.dumps(made_report()).encode(),
    'no "fingerprint"': SOUND.replace("fingerprint", "print").encode(),
    "expected a list": b'{"schema_version": 1, "groups": null}',
    "schema_version is 7": SOUND.replace("1", "7").encode(),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_baseline_is_an_error_that_names_the_cause(tmp_path, cause):
    path = tmp_path / "broken.json"
    path.write_bytes(BROKEN[cause])
    done = gate(tmp_path, path, None)
    assert done.returncode in (1, 2)
    assert b"broken.json" in done.stderr and cause.encode() in done.stderr


def test_a_baseline_of_another_version_says_why_all_is_new(tmp_path):
    old = json.loads(triage(tmp_path, [made_report("aa", crash={"signature_version": 7})], "json"))
    options = ["--baseline", save(tmp_path / "old.json", old), "--fail-on", "new"]
    made = save(tmp_path / "new.json", made_report("bb", crash={"signature_version": 8}))
    assert b"signatures of version 7" in corewalk("triage", *options, made, status=3).stderr
    assert not corewalk("triage", *options, tmp_path / "made.ndjson").stderr


def test_max_frames_trims_a_stored_report_only_when_asked(tmp_path):
    frames = [frame(f"level{number}") for number in range(300)]
    made = save(tmp_path / "deep.json", made_report(threads=[thread(1, frames)]))

    def kept(*arguments):
        done = corewalk(*arguments, "--format", "ndjson", made)
        return json.loads(done.stdout)["threads"][0]["frames"]

    assert len(kept()) == 300
    for trimmed in (kept("--max-frames", "4"), kept("triage", "--max-frames", "4")):
        assert [entry["function"][5:] for entry in trimmed] == ["0", "1", "2", "299"]
        assert trimmed[-1]["omitted_before"] == 296
