"""Runs the fuzz targets, one on each processor. `make fuzz` calls this."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz import seeds

# For each target: its runs in the short pass, and the longest input.
TARGETS = {
    "core": (3000, 16384),
    "stream": (2000, 16384),
    "link_map": (3000, 200),
    "jit": (1000, 200),
    "python": (300, 200),
    "crash": (300, 200),
    "variables": (300, 200),
    "tables": (5000, 8192),
    "cfi": (5000, 256),
    "dwarf": (3000, 12288),
    "go": (3000, 200),
    "code": (3000, 512),
    "perf_map": (10000, 512),
    "stored": (1000, 16384),
    "cache_entry": (1000, 40),
    "cache_index": (300, 200),
}


def fuzz(build, target, options):
    """Whether it found nothing."""
    runs, length = TARGETS[target]
    corpus = build / ("corpus" if options.seconds else "short-corpus") / target
    if not options.seconds:
        shutil.rmtree(corpus, ignore_errors=True)
    corpus.mkdir(parents=True, exist_ok=True)
    env = {
        "FUZZ_TARGET": target,
        "FUZZ_ORIGINALS": str(build / "seeds/originals" / target),
        "FUZZ_EMPTY_FOLDER": str(build / "seeds/empty"),
    }
    # Pointers differ from run to run, and so would mutations that learn from comparisons.
    short = [f"-runs={runs}", "-seed=1", "-use_cmp=0", "-reload=0"]
    command = [
        *[build / "targets", f"-max_len={length}", "-len_control=0", "-timeout=60"],
        # A stream may ask for a window of 2 GiB, which stays untouched. The resident limit holds.
        "-malloc_limit_mb=4200",
        *([f"-max_total_time={options.seconds}"] if options.seconds else short),
        *[f"-artifact_prefix={build}/{target}-", corpus, build / "seeds/inputs" / target],
    ]
    done = subprocess.run(
        command, env=os.environ | env, stderr=subprocess.PIPE, text=True, errors="replace"
    )
    if done.returncode:
        settings = " ".join(f"{name}={value}" for name, value in env.items())
        print(f"{done.stderr[-12000:]}\nTo repeat it: {settings} {command[0]} INPUT")
        return False
    runs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", done.stderr).groups()
    print(f"{target}: {runs} runs reached {edges} edges", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=int)
    parser.add_argument("targets", nargs="*", default=TARGETS)
    options = parser.parse_intermixed_args()
    build = options.build.resolve()
    # Kept between runs, because a patch means something only with the original that it was for.
    if not (build / "seeds/empty").exists():
        shutil.rmtree(build / "seeds", ignore_errors=True)
        seeds.make(build / "seeds")
    present = [name for name in options.targets if any((build / "seeds/inputs" / name).iterdir())]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda target: fuzz(build, target, options), present))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
