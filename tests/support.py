"""What the tests share."""

import importlib.util
import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from hipdriver.core.case import Case
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.options import Options
from hipdriver.engine.plan.targets import DeviceChoice
from hipdriver.engine.pool.runner import Runner
from hipdriver.subjects.finding import open_subject

TESTS = Path(__file__).parent
ROOT = TESTS.parent
CORPUS, EXAMPLES = TESTS / "corpus", ROOT / "docs" / "examples"
PROGRAM = [sys.executable, "-m", "hipdriver"]


def words(parts):
    """Text is split as a shell would split it. A path, or a list of words, is taken as it is."""
    split = (
        shlex.split(part) if isinstance(part, str) else part if isinstance(part, list) else [part] for part in parts
    )
    return [str(word) for part in split for word in part]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line, parse_constant=pytest.fail) for line in self.out.splitlines()]

    @property
    def record(self):
        (record,) = self.records
        return record

    @property
    def verdicts(self):
        return [record["verdict"] for record in self.records]

    def says(self, code, *phrases):
        """It ended with this code and one message, which has these phrases."""
        assert self.code == code, self
        assert self.err.count("hipdriver: ") == 1, self.err
        assert "Traceback" not in self.err
        for phrase in phrases:
            assert phrase in self.err


def spawn(*parts, env=None, **settings):
    """Runs a command line in a process of its own. A variable set to None is removed."""
    environment = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    done = subprocess.run([*PROGRAM, *words(parts)], capture_output=True, text=True, env=environment, **settings)
    return Outcome(done.returncode, done.stdout, done.stderr)


def need(found, what):
    """CI installs every tool, so there a missing one is a failure."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def need_modules(*names):
    for name in names:
        need(importlib.util.find_spec(name), name)


def rocm():
    folder = ROOT / ".rocm"
    return need(
        (folder / "lib" / "libhiprtc.so").exists() and folder, "ROCm (scripts/test installs it, with micromamba)"
    )


def edited(path, old, new):
    text = Path(path).read_text()
    assert old in text
    return text.replace(old, new)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def lines_in(path):
    return path.read_text().count("\n") if path.exists() else 0


def load(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def essence(records):
    """Without what differs from run to run."""
    return [{key: value for key, value in record.items() if key != "reference_seconds"} for record in records]


@dataclass
class Bench:
    """Runs a kernel's text on one problem, on a worker that stays warm from test to test."""

    runner: Runner
    folder: Path

    def __call__(self, text, problem, *, wave=64, arch=None, **options):
        """`text` may also be a file, which is then compiled only once for all tests."""
        path = text
        if isinstance(text, str):
            path = self.folder / f"k{len(list(self.folder.iterdir()))}.hip"
            path.write_text(text)
        if not _TARGET:
            _TARGET.extend(DeviceChoice("cpu", 64).find_one(self.runner))
        target = _TARGET[0].emulating(arch) if arch else replace(_TARGET[0], wave=wave)
        subject = open_subject(KernelFile(path), type(problem), target)
        return self.runner.run(Case.of(problem, subject, Options(time=False, **options)))


_TARGET = []
