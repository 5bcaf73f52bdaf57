"""Stored reports made to order, for what no small program's core would hold."""

import json

from product import corewalk

# Each would break out of some format, or steer a terminal.
HOSTILE = [
    "</pre></details><script>document.title='run'</script><img src=x>",
    "\"' & &amp; ]]> <!--",
    "```",
    "`x` | **y** \\| [z](//z) @someone",
    "\n# heading\n```\n<b>",
    "\x1b[2J\x1b]0;title\x07\r\x9b\u202e\ufffe",
    "caf\udce9",  # a byte that is not UTF-8
]


def frame(function, **members):
    pc = 0x1000 + sum(map(ord, function or ""))
    return {
        "pc": hex(pc),
        "kind": "physical",
        "trust": "cfi",
        "function": function,
        "module": "/opt/app",
        "module_offset": hex(pc),
        **members,
    }


def thread(tid, frames, **members):
    return {"tid": tid, "stop_reason": "outermost", "frames": frames, **members}


def made_report(fingerprint="aa", path="core", threads=None, crash=(), **members):
    blamed = frame("post", file="/src/app.c", line=7, blamed=True)
    default = [thread(1, [blamed, frame("main")], crashed=True)]
    return {
        "schema_version": 1,
        "core": {"path": path, "architecture": "x86_64", "modified": 1700000000},
        "process": {"pid": 1, "executable": "/opt/app"},
        "crash": {
            "signal": "SIGABRT",
            "signal_number": 6,
            "cause": "abort",
            "summary": f"bug {fingerprint}",
            "signature": f"abort | {fingerprint}",
            "fingerprint": fingerprint,
            **dict(crash),
        },
        "threads": default if threads is None else threads,
        **members,
    }


def hostile_report(text, fingerprint="aa"):
    variables = [{"name": text, "type": text, "value": text}]
    frames = [frame(text, file=text, line=1, module=text, blamed=True, variables=variables)]
    said = dict.fromkeys(["summary", "signature", "message", "instruction", "code"], text)
    return made_report(
        fingerprint,
        text,
        [thread(1, frames, crashed=True, wait={"kind": text})],
        {**said, "recursion": [text], "registers": {text: "0x1"}},
        process={"executable": text},
        system={"host": text, "unit": text},
        modules=[{"path": text, "status": "missing", "note": text}],
        warnings=[text],
    )


def save(path, *documents):
    lines = "".join(json.dumps(document, ensure_ascii=False) + "\n" for document in documents)
    path.write_bytes(lines.encode(errors="surrogateescape"))
    return path


def render(folder, report, form="text"):
    return corewalk("--format", form, save(folder / "made.json", report)).stdout.decode()


def triage(folder, documents, form, *options, status=0):
    made = save(folder / "made.ndjson", *documents)
    return corewalk("triage", "--format", form, *options, made, status=status).stdout.decode()


def baseline(folder, *fingerprints):
    groups = [{"fingerprint": fingerprint} for fingerprint in fingerprints]
    return save(folder / "baseline.json", {"schema_version": 1, "groups": groups})


def failures(*paths):
    errors = [{"path": path, "message": f"{path} is empty"} for path in paths]
    return {"schema_version": 1, "groups": [], "errors": errors}
