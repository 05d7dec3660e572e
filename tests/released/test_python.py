"""The Python names, and plugins that were written for version 0.1.0. test_records.py runs those in files/."""

import inspect
from pathlib import Path

import hipdriver
import numpy as np
import pytest
from support import spawn

from .observe import EXPECTED, assert_kept, read_lines

NAMES = "verify check assert_passes Report Error Operator size number Tensor Refused EXACT ulps Rounding"
SHARED_KEYWORDS = {
    "header": "",
    "include": (),
    "device": "auto",
    "wave": None,
    "arch": None,
    "seed": 0,
    "strict": False,
    "timeout": None,
}
KEYWORDS = {
    "verify": SHARED_KEYWORDS | {"kernel": None, "solution": None, "data": (), "sanitize": False, "time": False},
    "check": SHARED_KEYWORDS | {"dtype": None, "thorough": 0},
}


def recorded(name):
    return read_lines(EXPECTED / "records" / f"{name}.jsonl")[1:]


def test_the_names():
    assert set(NAMES.split()) <= set(hipdriver.__all__)
    assert all(hasattr(hipdriver, name) for name in NAMES.split())
    assert issubclass(hipdriver.Error, Exception)
    assert issubclass(hipdriver.Refused, Exception)


@pytest.mark.parametrize("function", KEYWORDS)
def test_the_keywords_and_their_defaults(function):
    parameters = inspect.signature(getattr(hipdriver, function)).parameters
    assert {name: parameters[name].default for name in KEYWORDS[function]} == KEYWORDS[function]


def test_the_report_of_a_pass():
    report = hipdriver.verify("gemm", kernel=Path("gemm.hip"), m=4, n=4, k=4, data="integers", device="cpu", time=True)
    (old,) = recorded("timed")
    assert isinstance(report, hipdriver.Report)
    assert (bool(report), report.passed, report.verdict, report.reason) == (True, True, "pass", "")
    assert report.repro == old["repro"]
    assert report.time_us == report.records[0]["time_us"] > 0
    assert "PASS" in str(report)
    hipdriver.assert_passes(report)


def test_the_report_of_a_failure():
    report = hipdriver.verify("gemm", kernel="gemm_drops_k_tail.hip", dtype=np.float16, m=2, n=3, k=19, device="cpu")
    old = recorded("wrong")[-1]
    assert (bool(report), report.passed, report.verdict, report.time_us) == (False, False, "wrong", None)
    assert (report.repro, report.reason) == (old["repro"], report.records[0]["reason"])
    assert_kept([old], report.records)
    with pytest.raises(AssertionError, match="wrong"):
        hipdriver.assert_passes(report)


def test_a_case_that_cannot_run_does_not_pass():
    report = hipdriver.verify("gemm", kernel="gemm.hip", alpha=2, device="cpu")
    assert (bool(report), report.verdict) == (False, "unsupported")
    with pytest.raises(AssertionError):
        hipdriver.assert_passes(report)


def test_check():
    report = hipdriver.check("transpose_missing_barrier.hip", dtype="f32", device="cpu", wave=64)
    assert (report.verdict, report.records[0]["problem"]["dtype"]) == ("race", "f32")
    assert report.repro.startswith("hipdriver transpose ")


@pytest.mark.parametrize(("operator", "fields"), [("gem", {}), ("gemm", {"q": 1}), ("gemm", {"m": -1})])
def test_bad_input_raises(operator, fields):
    with pytest.raises(hipdriver.Error):
        hipdriver.verify(operator, device="cpu", **fields)


def test_tensor():
    packed = hipdriver.Tensor((2, 3))
    assert (packed.shape, packed.strides, packed.offset) == ((2, 3), (3, 1), 0)
    assert (packed.count, packed.is_contiguous) == (6, True)
    view = hipdriver.Tensor(shape=[2, 3], strides=[1, 2], offset=4)
    assert (view.shape, view.strides, view.offset) == ((2, 3), (1, 2), 4)
    assert (view.count, view.is_contiguous) == (6, False)


def test_rounding():
    rounding = hipdriver.Rounding(u=0.25, tiny=1.0)
    terms = np.array([[1.0, -3.0, 0.0], [2.0, 2.0, 4.0]])
    assert (rounding.u, rounding.tiny) == (0.25, 1.0)
    assert rounding.sum(terms).tolist() == [30, 55]
    assert rounding.sum(terms, axis=0, keepdims=True).tolist() == [[25, 35, 27]]
    assert rounding.matmul(a=terms, b=np.ones((3, 1))).tolist() == [[30], [55]]


@pytest.mark.parametrize(
    ("declared", "verdict"),
    [(hipdriver.EXACT, "wrong"), (hipdriver.ulps(1), "wrong"), (hipdriver.ulps(count=3), "pass")],
)
def test_a_class_is_held_to_the_accuracy_that_it_declares(declared, verdict):
    class TwoUlpsOff(hipdriver.Operator, name="two_ulps_off"):
        length = hipdriver.size(default=4, help="Of x.")
        factor = hipdriver.number(default=1.0, help="Of x.")
        accuracy = declared

        def output(self, x):
            return x.shape

        def reference(self, x):
            return x * self.factor

        def host(self, x):
            return ((x * np.float32(self.factor)).view(np.int32) + 2).view(np.float32)

    report = hipdriver.verify(TwoUlpsOff, length=9, factor=2, data=["random"], device="cpu")
    assert report.verdict == verdict
    assert_kept({"length": 9, "factor": 2.0, "dtype": "f32"}, report.records[0]["problem"])


def test_a_shape_rule_that_refuses_is_exit_2(cli):
    outcome = cli("--plugin custom_ops.py half_copy_host --shape 3x4 --strides 1,3 --device cpu")
    assert outcome.code == 2
    assert "the input must be contiguous" in outcome.err


def test_an_installed_package_adds_an_operator_through_its_entry_point(write, tmp_path):
    write("theirs-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: theirs\nVersion: 1\n")
    write("theirs-1.dist-info/entry_points.txt", "[hipdriver.operators]\ntheirs = members\n")
    outcome = spawn("product --rows 2 --depth 7 -t 0 --device cpu --format jsonl", env={"PYTHONPATH": tmp_path})
    (old,) = [record for record in recorded("plugins") if record["op"] == "product"]
    assert (outcome.record["id"], outcome.record["verdict"]) == (old["id"], "pass")
