"""`corewalk triage`: folders, order, errors, the gate, and shards."""

import gzip
import json
import os
import resource
import subprocess

import pytest

import cores
from product import COREWALK, corewalk

COUNTS = {"null": 5, "assert": 3, "abort": 1}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """`dumps/BUG/` has cores among other files, and `build/` their program, renamed."""
    folder = tmp_path_factory.mktemp("job")
    program = cores.build(folder / "bugs", "bugs.c")
    for bug, count in COUNTS.items():
        for number in range(count):
            cores.crash(folder / "dumps" / bug, program, bug, name=f"dump{number}")
    (folder / "build").mkdir()
    program.rename(folder / "build/renamed")

    dumps = folder / "dumps"
    cores.run("zstd", "-q", "--rm", dumps / "null/dump0")
    (dumps / "log.gz").write_bytes(gzip.compress(b"no core\n" * 100))
    (dumps / "package.json").write_text('{"name": "package"}')
    (dumps / "program").hardlink_to(folder / "build/renamed")
    (dumps / "loop").symlink_to(".")
    (dumps / "dangling").symlink_to("absent")
    os.mkfifo(dumps / "fifo")
    return folder


def triage(job, *arguments, **options):
    return corewalk("triage", "--search", "build", *arguments, cwd=job, **options)


def result(job, *arguments, **options):
    return json.loads(triage(job, "--format", "json", *arguments, **options).stdout)


def counts(parsed):
    return [group["count"] for group in parsed["groups"]]


def test_a_folder_becomes_its_bugs(job):
    parsed = result(job, "dumps")
    assert counts(parsed) == [5, 3, 1] and parsed["errors"] == []
    names = ["write_null", "fail_assertion", "give_up"]
    for group, name in zip(parsed["groups"], names, strict=True):
        assert name in group["signature"] and len(group["cores"]) == group["count"]


@pytest.mark.parametrize("form", ["text", "json", "ndjson", "junit", "markdown", "html"])
def test_output_does_not_depend_on_the_workers(job, form):
    alone, together = (triage(job, "--format", form, "-j", n, "dumps").stdout for n in "14")
    assert alone == together and b"write_null" in alone


def test_ndjson_keeps_the_order_of_the_inputs(job, tmp_path):
    stored = tmp_path / "stored.json"
    stored.write_bytes(corewalk("--format", "json", "dumps/null/dump2", cwd=job).stdout)
    done = triage(job, "--format", "ndjson", "dumps/null/dump1", stored, "dumps/assert")
    assert [json.loads(line)["core"]["path"] for line in done.stdout.splitlines()] == [
        "dumps/null/dump1",
        "dumps/null/dump2",
        *(f"dumps/assert/dump{number}" for number in range(3)),
    ]


def test_errors_are_listed_and_the_rest_reported(job, tmp_path):
    (tmp_path / "cut").write_bytes((job / "dumps/abort/dump0").read_bytes()[:100])
    bad = [str(tmp_path / "cut"), "absent", "dumps/log.gz", "dumps/package.json"]
    parsed = result(job, tmp_path, *bad[1:], "dumps", status=1)
    assert counts(parsed) == [5, 3, 1]
    assert [error["path"] for error in parsed["errors"]] == bad

    done = triage(job, "--format", "ndjson", "absent", "dumps/abort", status=1)
    assert len(done.stdout.splitlines()) == 1 and b"absent: No such file" in done.stderr


def test_a_folder_without_cores_is_no_failure(job):
    assert counts(result(job, "--fail-on", "crash", "build")) == []


@pytest.mark.parametrize("form", ["json", "ndjson"])
def test_the_gate(job, tmp_path, form):
    baseline = tmp_path / "baseline.json"
    known = result(job, "dumps/null", "dumps/assert")
    # As a formatter and a Windows checkout leave it.
    text = json.dumps(known, indent="\t", sort_keys=True)
    baseline.write_text(text, encoding="utf-8-sig", newline="\r\n")
    gated = ["--format", form, "--baseline", baseline, "--fail-on"]
    triage(job, *gated, "new", "dumps/null", status=0)
    triage(job, *gated, "new", "dumps", status=3)
    triage(job, *gated, "new", "dumps", "absent", status=3)
    triage(job, *gated, "new", "dumps/null", "absent", status=1)
    triage(job, *gated, "crash", "dumps/null", status=3)
    triage(job, *gated, "never", "dumps", status=0)
    marked = result(job, "--baseline", baseline, "dumps")["groups"]
    assert [group["new"] for group in marked] == [False, False, True]


@pytest.mark.parametrize("content", [None, "", "{}", '{"schema_version": 1, "groups": [{'])
def test_a_broken_baseline_is_an_error(job, tmp_path, content):
    if content is not None:
        (tmp_path / "baseline").write_text(content)
    done = triage(job, "--baseline", tmp_path / "baseline", "--fail-on", "new", "build", status=1)
    assert b"--baseline" in done.stderr and done.stdout == b""


def test_own_files_in_the_folder_are_not_inputs(job, tmp_path):
    (tmp_path / "core").symlink_to(job / "dumps/abort/dump0")
    (tmp_path / "baseline.json").write_text(json.dumps(result(job, "dumps/null")))
    with open(tmp_path / "out.ndjson", "wb") as output:
        arguments = ["--format", "ndjson", "--baseline", "baseline.json", "."]
        subprocess.run([COREWALK, "triage", *arguments], cwd=tmp_path, stdout=output, check=True)
    assert len((tmp_path / "out.ndjson").read_bytes().splitlines()) == 1


@pytest.mark.parametrize("form", ["json", "ndjson"])
def test_shards_merge_into_the_groups_of_one_run(job, tmp_path, form):
    whole = result(job, "dumps")
    paths = [path for group in whole["groups"] for path in group["cores"]]
    shard = f"{COREWALK} triage --search build --format {form} {{}} > {tmp_path}/shard{{#}}"
    home = {**os.environ, "PARALLEL_HOME": str(tmp_path / "parallel")}
    (tmp_path / "parallel").mkdir()
    cores.run("parallel", "-j2", "-n2", shard, ":::", *paths[::-1], cwd=job, env=home)
    assert result(job, tmp_path) == whole


def test_many_cores_need_few_descriptors(job, tmp_path):
    for number in range(300):
        (tmp_path / str(number)).hardlink_to(job / "dumps/null/dump1")

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    assert counts(result(job, "-j2", tmp_path, preexec_fn=limit)) == [300]
