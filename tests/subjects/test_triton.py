"""Triton's kernels get their true verdicts on a GPU and on the emulator. Those in functions/ are right."""

import pytest
from hipdriver.core.case import Case
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.options import Options
from hipdriver.engine.plan.targets import DeviceChoice
from hipdriver.subjects.finding import open_subject, operator_of
from support import TESTS, edited, need_modules, rocm

FOLDER = TESTS / "subjects" / "functions"
PROBLEMS = {
    "softmax": {"outer": 3, "length": 300},
    "rmsnorm": {"rows": 3, "cols": 52},
    "gemm": {"m": 35, "n": 70, "k": 37},
    "attention": {"batch": 1, "heads": 4, "kv_heads": 2, "seq_q": 19, "seq_k": 37, "head_dim": 16, "causal": 1},
}

# fmt: off
SLIPS = {
    "a load with no mask": ("rmsnorm", "weight + at, mask=at < cols", "weight + at", "fault"),
    "a mean over the whole block": ("rmsnorm", "/ cols + eps", "/ BLOCK + eps", "wrong"),
    "a store past its own allocation": ("softmax", "/ total, mask=start + at < length", "/ total, mask=start + at <= length", "fault race"),
    "padding that counts in the sum": ("softmax", 'other=-float("inf"))\n        sums', "other=0)\n        sums", "wrong"),
    "a last step that is dropped": ("gemm", "range(0, k, DEPTH)", "range(0, k - DEPTH + 1, DEPTH)", "wrong"),
    "a mask at the top left": ("attention", "rows + seq_k - seq_q", "rows", "wrong"),
}
# fmt: on


@pytest.fixture(autouse=True)
def triton():
    need_modules("torch", "triton")


@pytest.fixture
def run(bench, device):
    def run(path, **options):
        file = KernelFile(path)
        subject = open_subject(file, operator_of(file), DeviceChoice(device).find_one(bench.runner)[-1])
        problem = subject.operator.from_fields({**subject.forms()[0], **PROBLEMS[path.stem]})
        on_gpu = device == "gpu"
        return bench.runner.run(Case.of(problem, subject, Options(time=on_gpu, sanitize=not on_gpu, **options)))

    return run


@pytest.mark.parametrize("op", PROBLEMS)
def test_a_right_kernel_passes(run, op):
    result = run(FOLDER / f"{op}.py", data=("all",))
    assert result.verdict == "pass", result.reason


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_caught(run, write, device, slip):
    op, old, new, verdicts = SLIPS[slip]
    text = edited(FOLDER / f"{op}.py", old, new)
    result = run(write(f"{op}.py", text))
    assert result.verdict in verdicts.split(), result.reason
    if device == "cpu" and result.verdict != "wrong":
        line = text[: text.index(new)].count("\n") + 1
        assert f"{op}.py:{line}" in " ".join((result.reason, *result.details))


@pytest.mark.slow
@pytest.mark.parametrize("op", PROBLEMS)
def test_check_passes_a_right_kernel(cli, device, op):
    assert cli("check --dtype f16 --device", device, FOLDER / f"{op}.py").code == 0


@pytest.mark.slow
@pytest.mark.parametrize("slip", SLIPS)
def test_check_catches_a_slip(cli, write, device, slip):
    op, old, new, _ = SLIPS[slip]
    assert cli("check --dtype f16 --device", device, write(f"{op}.py", edited(FOLDER / f"{op}.py", old, new))).code == 1


@pytest.mark.parametrize("arch", ["sm_90", "gfx942"])
def test_inspect_shows_each_autotuned_configuration(cli, monkeypatch, arch):
    monkeypatch.setenv("ROCM_PATH", str(rocm()))
    records = cli("inspect --format jsonl --dtype f16 --arch", arch, FOLDER / "gemm.py").records
    assert len({(record["entry"], record["dynamic_shared_bytes"]) for record in records}) == 2
    assert all(16 < record["registers"] <= 512 and record["dynamic_shared_bytes"] for record in records)


def test_inspect_says_that_a_function_has_no_kernel(cli, write):
    file = write("f.py", "# op: softmax\ndef f(x): return x.softmax(1)")
    cli("inspect --arch sm_90", file).says(3, "it has no kernel of its own")
