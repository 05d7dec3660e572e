"""An operator with several forms: which one a problem has, which ones a kernel takes, and what follows from that."""

import pickle
import textwrap

import hipdriver
import numpy as np
import pytest
from hipdriver.core import registry
from hipdriver.core.definition import define_variant
from hipdriver.core.options import Options
from hipdriver.core.trial import Contract
from hipdriver.engine.plan.selection import Selection
from hipdriver.engine.plan.targets import DeviceChoice
from hipdriver.ops import OPERATORS
from hipdriver.refs.dtypes import F16

RUN = "--device cpu --wave 64 -t 0 --format jsonl"

PLUGIN = '''
import hipdriver
import numpy as np

IN, OUT = ("rows", "cols"), ("rows", "kept")


class Window(hipdriver.Operator, name="window"):
    """The largest element or the sum of each window along a row, times a scale."""

    direction = hipdriver.form_choice(("forward", "backward"))
    algorithm = hipdriver.form_choice(("max", "sum"), aliases={"0": "max"})
    source = hipdriver.form_choice(("index", "x"))
    layout = hipdriver.layouts({"rows": {}, "columns": {"x y index": (1, 0)}})
    with_bias = hipdriver.presence("bias")
    rows = hipdriver.size(3, neutral=1)
    cols = hipdriver.size(12)
    width = hipdriver.integer(2, neutral=2, tried=(1, 3))
    scale = hipdriver.number(lambda self: 1 / self.rows)
    kept = hipdriver.derived("cols / width")

    constraints = ("kept * width == cols",)
    fixed_types = {"index": "i32"}
    optional = ("bias",)

    def windows(self, x):
        return x.reshape(self.rows, self.kept, self.width)


class Sum(Window, direction="forward", algorithm="sum"):
    inputs = {"x": IN, "bias": ("kept",)}
    outputs = {"y": OUT}

    def reference(self, x, bias):
        return self.windows(x).sum(axis=2) * self.scale + (0 if bias is None else bias)


class Max(Window, direction="forward", algorithm="max"):
    inputs = {"x": IN}
    outputs = {"y": OUT, "index": OUT}
    optional = ("index",)

    def reference(self, x):
        return {"y": self.windows(x).max(axis=2) * self.scale, "index": self.windows(x).argmax(axis=2)}

    @hipdriver.also_right("index")
    def tied(self, written, x):
        is_largest = self.windows(x) == self.windows(x).max(axis=2, keepdims=True)
        return (is_largest & (np.arange(self.width) == written[..., None])).any(axis=2)


class FromIndex(Window, direction="backward", algorithm="max", source="index"):
    inputs = {"dy": OUT, "index": OUT}
    outputs = {"dx": IN}

    @hipdriver.saved
    def index(self, dy):
        return (dy > 0) * (self.width - 1)

    def reference(self, dy, index):
        return np.where(np.arange(self.width) == index[..., None], dy[..., None], 0).reshape(self.rows, self.cols)


class FromX(Window, direction="backward", algorithm="max", source="x"):
    inputs = {"dy": OUT, "x": IN}
    outputs = {"dx": IN}

    def reference(self, dy, x):
        return FromIndex.reference(self, dy, self.windows(x).argmax(axis=2))


class Twice(hipdriver.Operator, name="twice"):
    inplace = hipdriver.overwrite("x", "y")
    count = hipdriver.size(9)

    def reference(self, x):
        return {"y": 2 * x}
'''


@pytest.fixture
def run(cli, write):
    """Runs a command on a kernel of one thread, with these parameters, this body and these further header lines."""

    def run(command, parameters, body, header="", op="window"):
        write("p.py", PLUGIN)
        keys = "".join(f"// {line.strip()}\n" for line in f"grid: 1; block: 1; {header}".split(";") if line.strip())
        write("k.hip", f"// op: {op}\n{keys}__global__ void k({parameters}) {{ {body}; }}")
        if command == "check":
            return cli("--plugin p.py check k.hip --device cpu --wave 64 --dry-run --format jsonl")
        return cli("--plugin p.py", op, command, RUN, "--kernel k.hip")

    return run


@pytest.fixture
def window():
    names = {}
    exec(PLUGIN.partition("class Twice")[0].replace('name="window"', 'name="a_window"'), names)
    yield names["Window"]
    del registry.user_defined["a_window"]


def test_the_fields_choose_the_form(window):
    assert type(window()).__name__ == "Max"
    assert type(window(direction="backward")).__name__ == "FromIndex"
    assert type(window().with_fields(direction="backward", source="x")).__name__ == "FromX"
    assert window(source="x") == window()
    assert str(window(direction="backward", width=3)) == (
        "a_window f32 backward max source=index rows rows=3 cols=12 width=3"
    )
    with pytest.raises(hipdriver.Error, match="has no form with direction backward, algorithm sum"):
        window(direction="backward", algorithm="sum")


def test_scalars_follow_the_sizes(window):
    problem = window(rows=4, width=3)
    assert (problem.kept, problem.scale) == (4, 0.25)
    assert problem.with_scalars(rows=2).scale == 0.5
    assert problem.with_scalars(scale=3.0).with_scalars(rows=2).scale == 3
    assert problem.with_scalars(scale=0.25) == problem
    assert problem.nearest({"cols": 13}).cols == 15
    with pytest.raises(hipdriver.Error, match="width is 0, and must be at least 1"):
        window(width=0)


def test_a_layout_changes_only_the_strides(window):
    x, y, _ = window(layout="columns").buffers()
    assert (x.shape, x.strides, y.strides) == ((3, 12), (1, 3), (1, 3))


def test_a_saved_input_is_made_from_the_others(window):
    problem = window(direction="backward", dtype=F16)
    inputs = problem.make_inputs("random", np.random.default_rng(0), Contract())
    assert np.array_equal(inputs["index"], inputs["dy"] > 0)


def test_a_form_that_has_no_name_can_be_pickled():
    problem = OPERATORS["activ"](inplace=True)
    assert pickle.loads(pickle.dumps(problem)) == problem


def largest(comparison, index="best"):
    return f"""for (int i = 0; i < cols / 2; i++) {{
        int best = x[2 * i + 1] {comparison} x[2 * i];
        y[i] = x[2 * i + best], index[i] = {index};
    }}"""


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (largest(">"), "pass"),
        (largest(">="), "pass"),
        (largest(">", "0"), "wrong"),
        (largest(">", "best + 2"), "wrong"),
    ],
)
def test_any_tied_index_is_right_and_no_other(run, body, verdict):
    record = run("--cols 400 --data integers", "const float* x, float* y, int* index, int cols", body).record
    assert record["verdict"] == verdict, record["reason"]
    assert (record["problem"]["rows"], record["problem"]["direction"]) == (1, "forward")


def test_the_buffers_decide_the_direction_and_the_alternative(run):
    body = "for (int i = 0; i < cols; i++) dx[i] = (x[i | 1] > x[i & ~1]) == i % 2 ? dy[i / 2] : 0"
    record = run("--data random", "const float* dy, const float* x, float* dx, int cols", body).record
    assert (record["verdict"], record["problem"]["direction"], record["problem"]["source"]) == ("pass", "backward", "x")


SUM = ("const float* x, float* y, int cols", "for (int i = 0; i < cols / 2; i++) y[i] = x[2 * i] + x[2 * i + 1]")


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--rows 2", "rows is 2, and it takes no 'rows'"),
        ("--width 3", "width is 3, and it takes no 'width'"),
        ("--scale 2", "scale is 2.0, and it takes no 'scale'"),
        ("--algorithm 0", "the algorithm is max, and it has 'algorithm: sum'"),
        ("--layout columns", "the layout is columns, and it has 'layout: rows'"),
        ("--with-bias", "the problem has bias, and it does not"),
        ("--direction backward --algorithm max", "it is a forward kernel"),
    ],
)
def test_what_a_kernel_leaves_out_is_a_restriction(run, flags, reason):
    record = run(flags, *SUM, "algorithm: sum").record
    assert (record["verdict"], record["reason"]) == ("unsupported", reason)


def test_the_battery_covers_each_form_and_meets_the_restrictions(run):
    parameters = "const float* x, float* y, const float* bias, bool with_bias, int cols, int width, int layout"
    outcome = run("check", parameters, "", "algorithm: sum max; layout: rows columns; requires: kept % 2 == 0")
    problems = [record["problem"] for record in outcome.records]
    assert {(each["algorithm"], each["layout"], each["with_bias"]) for each in problems} == {
        (algorithm, layout, with_bias)
        for algorithm, with_bias in (("max", False), ("sum", False), ("sum", True))
        for layout in ("rows", "columns")
    }
    assert {each["width"] for each in problems} >= {1, 2, 3}
    assert {(each["rows"], each["kept"] % 2) for each in problems} == {(1, 0)}


def test_a_kernel_that_takes_the_switch_gets_null_while_it_is_off(run):
    parameters = "const float* x, float* y, const float* bias, bool with_bias, int cols"
    body = SUM[1] + " + (bias ? bias[i] : 0)"
    records = run("--with-bias 0,1", parameters, body, "algorithm: sum").records
    assert [(record["verdict"], record.get("not_checked")) for record in records] == [("pass", None)] * 2


def test_a_kernel_with_no_y_works_in_place(run):
    record = run("", "float* x, int count", "for (int i = 0; i < count; i++) x[i] *= 2", op="twice").record
    assert (record["verdict"], record["problem"]["inplace"]) == ("pass", True)


def test_a_kernel_that_takes_the_flag_gets_one_buffer_for_both(run):
    body = "for (int i = 0; i < count; i++) y[i] = (x == y) == inplace ? 2 * x[i] : 0"
    for flag in ("", "--inplace"):
        assert run(flag, "const float* x, float* y, int count, bool inplace", body, op="twice").verdicts == ["pass"]
    record = run("--inplace", "const float* x, float* y, int count", "", op="twice").record
    assert record["reason"] == "the problem has the buffers x, and it is for x y"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("const float* dy, float* dx, int cols", "no parameter takes the buffer 'index'"),
        ("const float* dy, const int* index, const float* y, float* dx, int cols", "it takes 'y', but"),
    ],
)
def test_buffers_that_fit_no_form_are_refused(run, parameters, message):
    run("", parameters, "").says(2, message)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("class F(Window, directon='forward'): pass", "'directon' is no form choice of window. Did you mean"),
        ("class F(Window, direction='up'): pass", "direction is one of forward, backward, and not 'up'"),
        ("class F(Window, direction='backward'): pass", "it needs a method 'reference'"),
        ("class F(Max, direction='forward'): n = hipdriver.size(1)", "a form has no fields of its own"),
        ("class F(Max, direction='forward'): optional = ('idx',)", "optional names 'idx'"),
        ("class F(hipdriver.Operator, direction='forward'): pass", "it must inherit an operator"),
        ("class F(Max, direction='forward'):\n @hipdriver.saved\n def x(self, z): pass", "'z', which is no input"),
    ],
)
def test_a_mistake_in_a_form_names_its_line(cli, write, code, message):
    write("p.py", PLUGIN + textwrap.dedent(code))
    cli("--plugin p.py window --dry-run").says(2, "p.py:", message)


def test_a_subclass_has_the_forms_of_its_operator_with_its_own_changes(window):
    class Shifted(window):
        def windows(self, x):
            return super().windows(x) + 1

    define_variant(Shifted, hipdriver.Operator)
    problem = Shifted(algorithm="sum", rows=1, cols=2)
    assert isinstance(problem, Shifted)
    assert problem.reference(np.zeros((1, 2)), None) == 2
    assert window(algorithm="sum", rows=1, cols=2).reference(np.zeros((1, 2)), None) == 0


def test_a_kernel_that_forgot_its_algorithm_is_told_so(run):
    record = run("--data random", *SUM).record
    assert record["verdict"] == "wrong"
    assert "With 'algorithm: sum' in its header" in " ".join(map(str, record.values()))


def test_a_form_is_not_taken_for_its_operator(window):
    with pytest.raises(hipdriver.Error, match="Max is one form of a_window"):
        hipdriver.verify(type(window()))


def test_the_best_solution_is_found_from_the_class_of_a_problem(warm_runner):
    problem = OPERATORS["pool"](algorithm="avg")
    (target,) = DeviceChoice("cpu", 64).find_one(warm_runner)
    (case,), _ = Selection.best(type(problem), target).choose(problem.fields(), Options())
    assert case.subject.name == "pool_unrolled"
