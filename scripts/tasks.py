#!/usr/bin/env python3
"""Measure how many of ten small bugs a model fixes through belay.

Usage: scripts/tasks.py [FLAG...]

The flags go to "belay run", as in --model NAME. Each task installs a package with pip, breaks one line,
and gives the model the symptom. It passes if the package's own tests, unchanged, pass again. They run in
belay's sandbox. BELAY names the binary, and ONLY a comma-separated list of tasks.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple


class Task(NamedTuple):
    name: str
    file: str
    good: str
    bad: str
    tests: str
    symptom: str
    runner: str = "pytest -qx --tb=short -p no:cacheprovider"


# Each of these wheels holds its own tests.
PACKAGES = ["colorama==0.4.6", "h11==0.14.0", "isodate==0.6.1", "mergedeep==1.3.4", "toolz==0.12.1"]

# fmt: off
TASKS = [
    Task("countby", "toolz/recipes.py", "if not callable(key)", "if callable(key)", "tests/test_recipes.py",
         "countby(len, ['a']) raises a TypeError"),
    Task("partitionby", "toolz/recipes.py", "map(tuple, ", "map(list, ", "tests/test_recipes.py",
         "partitionby yields lists, and should yield tuples"),
    Task("raises", "toolz/utils.py", "except err:", "except KeyError:", "tests/test_utils.py",
         "raises(err, f) lets err escape instead of returning True"),
    Task("green", "colorama/ansi.py", "= 32", "= 23", "tests/ansi_test.py",
         "Fore.GREEN has the wrong code: it should be 32"),
    Task("escape", "colorama/ansi.py", "str(code) + 'm'", "str(code)", "tests/ansi_test.py",
         "every colour's escape sequence lacks its final 'm'"),
    Task("extend", "mergedeep/mergedeep.py", "[key].extend(", "[key].append(", "test_mergedeep.py",
         "an additive merge nests the second list inside the first"),
    Task("copy", "mergedeep/mergedeep.py", "deepcopy(src[key])", "src[key]", "test_mergedeep.py",
         "a key that is only in the source is shared with the result, and should be deep-copied"),
    Task("sign", "isodate/isotzinfo.py", "(tzsign == '-')", "(tzsign == '+')", "tests/test_time.py",
         "parsed time zone offsets have the wrong sign", "unittest -qf"),
    Task("minutes", "isodate/isotzinfo.py", "divmod(minutes, 60)", "divmod(minutes, 100)", "tests/test_time.py",
         "tz_isoformat writes an offset of one hour as +00:60", "unittest -qf"),
    Task("bytesify", "h11/_util.py", "if isinstance(s, int)", "if isinstance(s, float)", "tests/test_util.py",
         "bytesify(10) should raise a TypeError, and does not"),
]
# fmt: on


def attempt(task: Task, root: Path, flags: list[str]) -> bool:
    """Run one task in root/work, and leave its files and transcript in root/NAME."""
    # Every task has the same path, so that the prompt starts alike and a server can cache it.
    work, kept, package = root / "work", root / task.name, task.file.split("/")[0]
    env = {**os.environ, "BELAY_DATA_DIR": str(kept / "data")}
    belay = [os.environ.get("BELAY", "belay"), "--add-dir", str(root / "tools")]

    def tests_pass() -> bool:
        with (kept / "tests.log").open("w") as log:
            command = [*belay, "exec", "--no-checkpoint", "--", "./test"]
            try:
                return subprocess.call(command, cwd=work, env=env, stdout=log, stderr=log, timeout=300) == 0
            except subprocess.TimeoutExpired:
                return False

    kept.mkdir()
    shutil.copytree(root / "packages" / package, work / package)
    script, tests, source = work / "test", work / package / task.tests, work / task.file
    runner = f"python3 -B -m {task.runner} {package}/{task.tests}"
    script.write_text(f"#!/bin/sh\nPYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=../tools exec {runner}\n")
    script.chmod(0o755)
    passed = tests_pass()
    source.write_bytes(source.read_bytes().replace(task.good.encode(), task.bad.encode(), 1))
    if not passed or tests_pass():
        sys.exit(f"{task.name}: the tests must pass before the bug and fail after it; see {kept / 'tests.log'}")
    fixed = {file: file.read_bytes() for file in (script, tests)}

    prompt = f"There is a bug in {task.file}: {task.symptom}. Fix it in that file. The command ./test runs the tests."
    command = [*belay, "run", "--output-format", "stream-json", *flags, prompt]
    run = subprocess.run(command, cwd=work, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    (kept / "transcript.jsonl").write_bytes(run.stdout)
    if run.returncode not in (0, 1):  # no model was reached, so there is nothing to score
        sys.exit(f"{task.name}: belay exited with {run.returncode}\n{os.fsdecode(run.stderr)}")
    report = json.loads(run.stdout.splitlines()[-1])
    passed = all(file.is_file() and file.read_bytes() == data for file, data in fixed.items()) and tests_pass()
    work.rename(kept / "work")
    print(
        f"{'pass' if passed else 'FAIL'}  {task.name:12} {report['outcome']:15} {report['turns']:2} replies"
        f" {report['tool_calls']:2} calls {report['duration_ms'] // 1000:4} s  {report['error'] or ''}",
        flush=True,
    )
    return passed


def main(flags: list[str]) -> None:
    names = [task.name for task in TASKS]
    only = os.environ.get("ONLY", ",".join(names)).split(",")
    if "--help" in flags or "-h" in flags or not set(only) <= set(names):
        sys.exit(f"{__doc__}\nThe tasks: {', '.join(names)}")
    if not shutil.which(os.environ.get("BELAY", "belay")):
        sys.exit("belay is not on PATH: install it, or set BELAY to its absolute path")
    root = Path(tempfile.mkdtemp(prefix="belay-tasks-")).resolve()
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--only-binary", ":all:"]
    # The model can read the tools, but not the unbroken packages.
    for directory, packages in ("packages", PACKAGES), ("tools", ["pytest==8.4.2", "six==1.17.0"]):
        if subprocess.call([*pip, "--target", str(root / directory), *packages]):
            sys.exit("pip could not install the packages")
    print(f"Transcripts go to {root}", flush=True)
    results = [attempt(task, root, flags) for task in TASKS if task.name in only]
    print(f"{sum(results)} of {len(results)} passed")


if __name__ == "__main__":
    main(sys.argv[1:])
