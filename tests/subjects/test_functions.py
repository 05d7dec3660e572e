"""Python functions as subjects: how they are called, what they cannot get away with, and what their mistakes mean."""

import subprocess
import sys
import textwrap

import hipdriver
import pytest
from hipdriver.core.case import Case
from hipdriver.core.errors import Exit, InputError
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.options import Options
from hipdriver.engine.plan.targets import DeviceChoice
from hipdriver.ops import OPERATORS
from hipdriver.refs.dtypes import BF16, F16, F32, F64, I64
from hipdriver.source.python import function_in
from hipdriver.subjects.finding import open_subject, operator_of
from support import need_modules

ROWS = {"outer": 3, "length": 5}
MATRICES = {"m": 3, "n": 4, "k": 5}


@pytest.fixture(autouse=True)
def pytorch():
    need_modules("torch")


@pytest.fixture
def subject(bench, write, device):
    def subject(text, *header):
        file = KernelFile(write("functions.py", "import torch\n" + textwrap.dedent(text)), "f", header)
        return open_subject(file, operator_of(file), DeviceChoice(device).find_one(bench.runner)[-1])

    return subject


@pytest.fixture
def run(bench, subject):
    def run(op, text, fields, *header, time=False, **options):
        opened = subject(text, f"op: {op}", *header)
        problem = OPERATORS[op].from_fields({**opened.forms()[0], **fields})
        return bench.runner.run(Case.of(problem, opened, Options(time=time, **options)))

    return run


# fmt: off
RIGHT = {
    "a returned output": ("softmax", "def f(x, dim=-1): return torch.softmax(x, dim)", ROWS),
    "a named output": ("softmax", "def f(y, x, /): y.copy_(torch.softmax(x, 1)); return y", ROWS),
    "the optional axis, once it is named": ("softmax", "def f(x, inner): assert x.ndim == 3; return x.softmax(1)", {**ROWS, "inner": 2}),
    "an image that is folded into rows": ("softmax", "def f(x): assert x.shape == (2, 12); return x.softmax(1)", {"n": 2, "c": 3, "h": 2, "w": 2, "mode": "instance"}),
    "a view of the input": ("transpose", "def f(x): return x.T", {"rows": 3, "cols": 5}),
    "real strides": ("gemm", "def f(a, b): assert (a.stride(), b.stride()) == ((1, 9), (4, 1)); return a @ b", {**MATRICES, "trans_a": 1, "lda": 9}),
    "a matrix as it is stored": ("gemm", "def f(a, b, trans_b): return a @ b.T", {**MATRICES, "trans_b": 1}),
    "columns first": ("gemm", "def f(a, b): return a @ b", {**MATRICES, "layout": "col", "trans_b": 1}),
    "an output that is updated": ("gemm", "def f(a, b, c, alpha, beta): c.addmm_(a, b, alpha=alpha, beta=beta)", {**MATRICES, "alpha": 0.1, "beta": 3.0}),
    "indices": ("getitem", "def f(dy, index, dx): dx.index_put_((index,), dy, accumulate=True)", {"rows": 6, "width": 2, "dx_rows": 4}),
    "results in order": ("rmsnorm", "def f(x, eps): r = (x.square().mean(1) + eps).rsqrt(); return x * r[:, None], r", {"rows": 3, "cols": 5}),
    "inputs that are handed back for autograd": ("rmsnorm", "def f(x, eps): r = (x.square().mean(1) + eps).rsqrt(); return x, x * r[:, None], x.view(-1), r, 4", {"rows": 3, "cols": 5}),
    "results by name": ("rmsnorm", "def f(x, eps): r = (x.square().mean(1) + eps).rsqrt(); return {'rstd': r, 'y': x * r[:, None]}", {"rows": 3, "cols": 5}),
    "in place": ("activ", "def f(x): x.relu_()", {"count": 9}),
    "a number for each axis": ("conv", "def f(x, weight, stride, pad): return torch.conv2d(x.double(), weight.double(), None, stride, pad).float()", {"n": 1, "c": 2, "k": 2, "in_h": 5, "in_w": 6, "stride_h": 2, "pad_w": 1}),
    "a stream that is waited for": ("softmax", "def f(x):\n    main, side = torch.cuda.current_stream(), torch.cuda.Stream(); side.wait_stream(main)\n    with torch.cuda.stream(side): y = x.softmax(1)\n    main.wait_stream(side); return y", ROWS),
}
WRONG = {
    "another axis": ("def f(x): return x.softmax(0)", "wrong", "of y are wrong"),
    "a changed input": ("def f(x): x -= 1; return x.softmax(1)", "fault", "x"),
    "its input as the result": ("def f(x): return x.copy_(x.softmax(1))", "fault", "x"),
    "an earlier result": ("kept = {}\ndef f(x): return kept.setdefault(x.shape, x.softmax(1))", "wrong", "of y are wrong"),
    "memory that is never written": ("def f(x): y = torch.empty_like(x); y[1:] = x[1:].softmax(1); return y", "wrong", "NaN"),
    "work that is left running": ("def f(x):\n    with torch.cuda.stream(torch.cuda.Stream()): return x.softmax(1)", "race", "another stream"),
    "another type": ("def f(x): return x.softmax(1).double()", "wrong", "it returns 3 x 5 f64 for y, which is 3 x 5 f32"),
    "another shape": ("def f(x): return x.softmax(1).T", "wrong", "it returns 5 x 3"),
    "a tensor that computes later": ("class Late(torch.Tensor): pass\ndef f(x): return x.softmax(1).as_subclass(Late)", "wrong", "a Late"),
    "an exception at one size": ("def f(x):\n    return {3: None}.get(len(x), x).softmax(1)", "fault", "AttributeError at functions.py:3"),
    "the end of its process": ("import os\ndef f(x):\n    if x.sum().item() != 1e9: os._exit(0)\n    return x", "fault", "ended its process"),
}
# fmt: on


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_function_passes(run, name):
    result = run(*RIGHT[name])
    assert result.verdict == "pass", result.reason


@pytest.mark.parametrize("name", WRONG)
def test_a_function_cannot_pass_by_accident(run, tmp_path, name):
    text, verdict, words = WRONG[name]
    result = run("softmax", text, ROWS)
    assert result.verdict == verdict, result.reason
    assert words in result.reason.replace(f"{tmp_path}/", "")


def test_a_timed_call_is_judged_too(run):
    text = """
        calls = 0
        def f(x):
            global calls
            calls += 1
            return x.softmax(1) if calls <= 2 else torch.zeros_like(x)"""
    assert run("softmax", text, ROWS).verdict == "pass"
    result = run("softmax", text, ROWS, time=True, iterations=2, fresh=True)
    assert (result.verdict, result.timing) == ("wrong", None)
    assert "in a timed call" in result.reason


def test_a_tensor_is_never_null(run):
    result = run("gemm", RIGHT["an output that is updated"][1], {**MATRICES, "alpha": 0.0, "null_inputs": True})
    assert (result.verdict, "a is null" in result.reason) == ("unsupported", True)


def test_a_right_function_is_timed(run):
    assert run("softmax", "def f(x): return x.softmax(1)", ROWS, time=True, iterations=3).timing.samples == 3


@pytest.mark.parametrize("device", ["cpu"])
def test_an_endless_function_is_a_hang(run):
    result = run("softmax", "def f(x):\n    while x.sum().item() < 1e30: pass\n    return x", ROWS, timeout=0.1)
    assert result.verdict == "hang"


@pytest.mark.parametrize("statement", ["assert len(x) > 9", "raise ValueError('no')", "raise NotImplementedError"])
def test_a_refusal_names_its_line(run, statement):
    result = run("softmax", f"def f(x):\n    if len(x) == 3: {statement}\n    return x.softmax(1)", ROWS)
    assert result.verdict == "unsupported"
    assert "functions.py:3" in result.reason


@pytest.mark.parametrize("text", ["def f(x): return sofmax(x)", "import absent_module\ndef f(x): return x"])
def test_a_function_that_never_runs_is_bad_input(run, text):
    result = run("softmax", text, ROWS)
    assert (result.verdict, result.exit) == ("error", Exit.BAD_INPUT)
    assert "functions.py:2" in result.reason


def test_a_limit_that_is_raised_as_a_runtime_error_is_told_how_to_refuse(run):
    result = run(
        "softmax", "def f(x):\n    if len(x) == 3: raise RuntimeError('Too long.')\n    return x.softmax(1)", ROWS
    )
    assert (result.verdict, result.reason[-10:]) == ("fault", ": Too long")
    assert any("raise ValueError" in line for line in result.details)


def test_methods_are_not_offered_as_functions(write):
    methods = "class F:\n    def forward(ctx, x): pass\n    def run(self, x): pass\n"
    assert function_in(KernelFile(write("one.py", f"{methods}def _forward(x): pass"))).name == "_forward"


def test_a_function_that_ignores_strides_is_told_so(run):
    result = run("gemm", "def f(a, b): return a.as_strided(a.shape, (a.shape[1], 1)) @ b", {**MATRICES, "lda": 7})
    assert result.verdict == "wrong"
    assert any("strides (7, 1)" in line and "is_contiguous()" in line for line in result.details)


@pytest.mark.parametrize("device", ["cpu"])
def test_it_gets_the_usual_types_that_it_does_not_refuse(run, subject):
    def types(text, *header):
        return [form["dtype"] for form in subject(text, "op: softmax", *header).forms()]

    assert types("def f(x): return x.softmax(1)") == [F32, F16, BF16]
    assert types("def f(x): assert x.itemsize == 2; return x.softmax(1)") == [F16, BF16]
    assert types("def f(x): return x.softmax(1)", "types: f64") == [F64]
    assert run("softmax", "def f(x): return x.softmax(1)", {**ROWS, "dtype": F64}).verdict == "pass"
    assert subject(RIGHT["indices"][1], "op: getitem").forms()[0]["index_dtype"] == I64


@pytest.mark.parametrize("device", ["cpu"])
def test_a_pass_with_no_gpu_says_what_was_not_watched(run):
    result = run("softmax", "def f(x): return x.softmax(1)", ROWS)
    assert any("CPU tensors" in note for note in result.not_checked)


@pytest.mark.parametrize("device", ["cpu"])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def f(input, w, eps): pass", "bind: input = x, w = weight"),
        ("def g(x): pass", "has no function 'f'"),
        ("f = torch.rms_norm", "Write a function that calls it"),
        ("def f(x:", "SyntaxError"),
        ("import triton\n@triton.jit\ndef f(x): pass", "Name the function that launches it"),
        ("# op: rmsnorm\n# grid: rows\ndef f(x): pass", "launches and allocates for itself"),
    ],
)
def test_a_mistake_in_naming_it_has_one_message(subject, text, words):
    with pytest.raises(InputError, match=words):
        subject(text, "op: rmsnorm").forms()


def test_a_folder_is_searched_for_functions_with_headers(cli, write):
    write("mine/a.py", "# op: softmax\ndef one(x): return x\n\n# op: softmax\ndef two(x): return x\ndef three(): pass")
    write("mine/b.py", "import triton\n@triton.jit\ndef kernel(x): pass")
    write("mine/setup.py", "raise SystemExit(9)")
    outcome = cli("softmax --outer 2 --length 2 --forw 1 --kernel mine --device cpu --dry-run --format jsonl")
    assert [record["kernel"] for record in outcome.records] == ["mine/a.py:one", "mine/a.py:two", "mine/b.py"]


def test_the_python_interface_takes_a_local_function():
    axis = 0

    def columns(x):
        return x.softmax(axis)

    report = hipdriver.check(columns, op="softmax", device="cpu", dtype="f32")
    assert report.verdict == "wrong"
    assert report.repro == "hipdriver.check(columns, op='softmax', device='cpu', dtype='f32')"
    hipdriver.assert_passes(hipdriver.verify("softmax", kernel=lambda x: x.softmax(1), device="cpu", **ROWS))


def test_the_driver_does_not_import_pytorch_and_says_what_to_install(write, tmp_path):
    write("f.py", "import torch\ndef f(x): return x.softmax(1)")
    write("hidden/sitecustomize.py", "import sys; sys.modules['torch'] = sys.modules['triton'] = None")
    command = [sys.executable, "-m", "hipdriver", "softmax", "--kernel", "f.py", "--device", "cpu"]
    hidden = ["env", f"PYTHONPATH={tmp_path / 'hidden'}"]
    done = subprocess.run([*hidden, *command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3
    assert "pip install 'hipdriver[torch]'" in done.stdout + done.stderr
