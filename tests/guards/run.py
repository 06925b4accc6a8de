"""`scripts/check-guards`. It runs the tests on a copy, in which each check has a switch."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from guards.checks import with_switches

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / ".cache" / "guards"
MODULES = list(with_switches(ROOT / "src" / "mailward"))
CHECKS = {name: line for _, _, found in MODULES for name, line in found.items()}


def rows(file):
    path = RESULTS / file
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def pytest(*arguments, plan=None):
    RESULTS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for name in ("src", "tests"):
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        for module, source, _ in MODULES:
            (copy / "src" / "mailward" / module).write_text(source, "utf-8")
        env = os.environ | {"GUARDS_FOLDER": str(RESULTS)}
        env["PYTHONPATH"] = os.pathsep.join(str(copy / name) for name in ("src", "tests"))
        if plan:
            (copy / "plan").write_text(json.dumps(plan))
            env["GUARDS_PLAN"] = str(copy / "plan")
        command = [sys.executable, "-m", "pytest", "-q", "--tb=line", "-p", "guards.plugin"]
        return subprocess.run([*command, *arguments], cwd=copy, env=env).returncode


def tests_by_check():
    """Return the passing tests in which each check fires, the cheapest first."""
    seconds, tests = dict(rows("passed")), defaultdict(set)
    for check, test in rows("fired"):
        if test in seconds:
            tests[check].add(test)
    return {check: sorted(tests[check], key=seconds.get) for check in CHECKS}


def caught():
    return {check for check, _, is_caught, _ in rows("removed") if is_caught} & set(CHECKS)


def remove(tries="3"):
    tried, done, plan = {(check, test) for check, test, *_ in rows("removed")}, caught(), []
    for check, tests in tests_by_check().items():
        used = {test.partition("[")[0] for each, test in tried if each == check}
        fresh = [test for test in tests if (check, test) not in tried and check not in done]
        fresh.sort(key=lambda test: test.partition("[")[0] in used)
        plan += [(turn, check, test) for turn, test in enumerate(fresh[: int(tries)])]
    if plan:
        files = sorted({test.partition("::")[0] for _, _, test in plan})
        files = [file for file in files if (ROOT / file).exists()]
        pytest("--tb=short", *files, plan=[row[1:] for row in sorted(plan)])
    return report()


def report():
    tests, done = tests_by_check(), caught()
    tried = {check for check, *_ in rows("removed")} & set(CHECKS)
    for check, line in CHECKS.items():
        if check not in done:
            why = "not caught" if check in tried else "not run" if tests[check] else "never fires"
            print(f"{why}: {check.replace(' ', f':{line} ', 1)} [{len(tests[check])} tests]")
    print(f"{len(CHECKS)} checks; {len(tried)} removed in turn; {len(done)} caught by a test.")
    return len(done) < len(CHECKS)


if __name__ == "__main__":
    commands = {"learn": pytest, "remove": remove, "report": report}
    if not (command := commands.get("".join(sys.argv[1:2]))):
        sys.exit("Say learn, remove or report. The head of scripts/check-guards explains them.")
    sys.exit(command(*sys.argv[2:]))
