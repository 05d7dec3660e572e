"""What an operator can declare besides its reference: outputs, optional tensors, constraints, strides and settings."""

import textwrap

import numpy as np
import pytest

RUN = "--device cpu --wave 64 -t 0 --format jsonl"
CHECK = "check k.hip --dtype f32 --device cpu --wave 64 --format jsonl"


@pytest.fixture
def mine(cli, write):
    """Writes a plugin with this class body, and a kernel with this text, and runs a command on them."""

    def run(body, command, kernel="", header="grid: rows; block: 1"):
        lines = ["import hipdriver", "import numpy as np", "class Mine(hipdriver.Operator, name='mine'):"]
        lines += ["    rows = hipdriver.size(4)", "    cols = hipdriver.size(6)"]
        write("p.py", "\n".join([*lines, textwrap.indent(textwrap.dedent(body), "    ")]))
        keys = "".join(f"// {line.strip()}\n" for line in header.split(";"))
        write("k.hip", f"// op: mine\n{keys}__global__ void k{kernel}")
        if command.startswith("mine"):
            command += f" {RUN} --kernel k.hip" if kernel else f" {RUN}"
        return cli("--plugin p.py", command)

    return run


def each_column(parameters, statement, before=""):
    loop = f"for (long i = 0; i < cols; i++) {{ long at = row * cols + i; {statement}; }}"
    return f"({parameters}, int cols) {{ long row = blockIdx.x; {before}; {loop} }}"


BIASED = """
    inputs = {"x": ("rows", "cols"), "bias": ("cols",)}
    outputs = {"y": ("rows", "cols"), "largest": ("rows",)}
    optional = ("bias", "largest")

    def reference(self, x, bias):
        return {"y": 2 * x if bias is None else 2 * x + bias, "largest": x.max(axis=1)}
"""


def test_optional_tensors_may_be_left_out_and_the_report_says_so(mine):
    record = mine(BIASED, "mine", each_column("const float* x, float* y", "y[at] = 2 * x[at]")).record
    assert record["verdict"] == "pass"
    assert [note.partition(":")[0] for note in record["not_checked"]] == [
        "the optional input bias",
        "the optional output largest",
    ]
    assert record["cost"]["bytes"] == 2 * 4 * 6 * 4


@pytest.mark.parametrize(
    ("parameter", "reason"),
    [("const float* bias", "elements of y are wrong"), ("float* largest", "of largest are wrong: never written")],
)
def test_an_optional_tensor_that_is_taken_is_judged(mine, parameter, reason):
    kernel = each_column(f"const float* x, float* y, {parameter}", "y[at] = 2 * x[at]")
    assert reason in mine(BIASED, "mine", kernel).record["reason"]


def test_a_failure_names_the_output_and_its_axes_and_shows_few_inputs(mine):
    kernel = each_column("const float* x, float* y", "y[at] = i == 1 ? 99 : 2 * x[at]")
    first, inputs, *_ = mine(BIASED, "mine --rows 1 --cols 2 --data integers", kernel).record["details"]
    assert first.startswith("First: y[rows=0, cols=1] should be")
    x = [int(word) for word in inputs.removeprefix("Inputs: x = [[").removesuffix("]].").split(", ")]
    assert f"should be {2 * x[1]} exactly, but is 99" in first


PAIRS = """
    cols = hipdriver.size(8)
    outputs = {"y": ("rows", "cols / 2")}
    constraints = ("cols % 2 == 0 and cols >= 2 * rows",)

    def reference(self, x):
        return x.reshape(self.rows, -1, 2).sum(axis=2)
"""
PAIR_SUMS = each_column("const float* x, float* y", "if (i % 2) y[at / 2] = x[at - 1] + x[at]")


def test_a_problem_that_breaks_a_constraint_is_refused(mine):
    mine(PAIRS, "mine --cols 9", PAIR_SUMS).says(2, "mine needs cols % 2 == 0, but cols = 9")


@pytest.mark.long
def test_the_battery_meets_the_constraints_and_the_header(mine):
    header = "grid: rows; block: 1; requires: rows % 3 == 0"
    problems = [record["problem"] for record in mine(PAIRS, f"{CHECK} --dry-run", PAIR_SUMS, header).records]
    assert len(problems) > 80
    assert all(each["cols"] % 2 == 0 and each["cols"] >= 2 * each["rows"] for each in problems)
    assert all(each["rows"] % 3 == 0 for each in problems)
    assert mine(PAIRS, CHECK, PAIR_SUMS, header).verdicts == ["pass"]


def test_the_battery_avoids_an_axis_that_would_be_empty(mine):
    body = """
        taps = hipdriver.size(3)
        inputs = {"x": ("rows", "cols"), "w": ("taps",)}
        outputs = {"y": ("rows", "cols - taps + 1")}

        def reference(self, x, w):
            return np.lib.stride_tricks.sliding_window_view(x, self.taps, axis=1) @ w
    """
    kernel = "(const float* x, const float* w, float* y, int cols, int taps) {}"
    problems = [record["problem"] for record in mine(body, f"{CHECK} --dry-run", kernel).records]
    assert max(each["taps"] for each in problems) > 1000
    assert all(each["cols"] >= each["taps"] for each in problems)
    mine(body, "mine --taps 9", kernel).says(2, "'cols - taps + 1' is -2, with cols = 6, taps = 9")


PADDED = """
    ldx = hipdriver.stride("x")
    ldy = hipdriver.stride("y")

    def reference(self, x):
        return -x
"""


@pytest.mark.parametrize(
    ("x_row", "y_row", "flags", "verdicts"),
    [
        ("row * ldx", "row * ldy", "--strict", ["pass"]),
        ("row * cols", "row * ldy", "", ["fault", "wrong"]),
        ("row * ldx", "row * ldx", "", ["fault", "wrong"]),
        ("int(row * ldx)", "row * ldy", "--strict", ["fault"]),
    ],
)
@pytest.mark.long
def test_the_battery_pads_rows(mine, x_row, y_row, flags, verdicts):
    kernel = each_column("const float* x, float* y, int ldx, int ldy", f"y[{y_row} + i] = -x[{x_row} + i]")
    assert mine(PADDED, f"{CHECK} {flags}", kernel).record["verdict"] in verdicts


def test_a_kernel_with_no_stride_gets_only_packed_rows(mine):
    kernel = each_column("const float* x, float* y", "y[at] = -x[at]")
    assert mine(PADDED, "mine --ldx 6", kernel).verdicts == ["pass"]
    assert "takes no 'ldx'" in mine(PADDED, "mine --ldx 7", kernel).record["reason"]
    mine(PADDED, "mine --ldx 5", kernel).says(2, "ldx is 5, but a row of x has 6 elements")


SETTINGS = """
    negate = hipdriver.switch(False)
    form = hipdriver.choice(("double", "square"))
    operation_count = "rows * cols * (1 + negate)"

    def reference(self, x):
        y = x * x if self.form == "square" else x + x
        return -y if self.negate else y
"""


@pytest.mark.parametrize(
    ("value", "verdict"),
    [
        ("(negate ? -1 : 1) * x[at] * (form == 1 ? x[at] : 2)", "pass"),
        ("x[at] * (form == 1 ? x[at] : 2)", "wrong"),
        ("(negate ? -1 : 1) * x[at] * 2", "wrong"),
    ],
)
@pytest.mark.long
def test_the_battery_tries_every_switch_and_choice(mine, value, verdict):
    kernel = each_column("const float* x, float* y, bool negate, int form", f"y[at] = {value}")
    assert mine(SETTINGS, CHECK, kernel).verdicts == [verdict]


def test_a_header_may_fix_a_switch_and_a_choice(mine):
    kernel = each_column("const float* x, float* y", "y[at] = -x[at] * x[at]")
    record = mine(SETTINGS, "mine", kernel, "grid: rows; block: 1; requires: negate and form == square").record
    assert (record["verdict"], record["problem"]["form"], record["cost"]["flops"]) == ("pass", "square", 48)
    assert "--negate 1 --form square" in record["repro"]


def test_a_switch_stands_alone_or_takes_values(mine):
    kernel = "(const float* x, float* y, int cols, int negate) {}"
    listed = [mine(SETTINGS, f"mine {flag} --dry-run", kernel).records for flag in ("", "--negate", "--negate 0,1")]
    assert [[record["problem"]["negate"] for record in each] for each in listed] == [[False], [True], [False, True]]


def test_elements_with_no_right_value_are_counted_and_not_judged(mine, tmp_path):
    body = "def reference(self, x): return np.sqrt(x)"
    kernel = each_column("const float* x, float* y", "y[at] = x[at] < 0 ? 7 : sqrtf(x[at])")
    record = mine(body, "mine --data random --save out", kernel).record
    negative = np.count_nonzero(np.load(next(tmp_path.glob("out/*")))["x"] < 0)
    assert (record["verdict"], record["data"][0]["unjudged"]) == ("pass", negative)
    assert record["not_checked"][0].startswith(f"{negative} elements on random data")


def test_an_output_of_which_nothing_is_judged_is_no_pass(mine):
    outcome = mine("def reference(self, x): return np.sqrt(-1 - x * x)", "mine", each_column("float* x, float* y", ""))
    assert (outcome.code, outcome.verdicts) == (3, ["unverified"])


def test_a_function_with_no_rule_is_named_with_its_line(mine):
    body = "def reference(self, x):\n    y = x + 1\n    return np.linalg.pinv(y).T"
    mine(body, "mine", each_column("const float* x, float* y", "")).says(2, "p.py:8", "pinv")


def test_integer_inputs_arrive_as_integers_that_do_not_wrap(mine):
    body = """
        types = ("i8",)
        outputs = {"y": ("rows",)}
        fixed_types = {"y": "i32"}

        def reference(self, x):
            assert x.dtype.kind == "i"
            return (x * x).sum(axis=1)
    """
    kernel = each_column("const int8_t* x, int* y", "y[row] += x[at] * x[at]", before="y[row] = 0")
    assert mine(body, "mine --data all", kernel).verdicts == ["pass"]


@pytest.mark.parametrize(("total", "verdict"), [("int", "pass"), ("float", "wrong"), ("short", "wrong")])
def test_integer_data_has_values_that_narrower_types_lose(mine, total, verdict):
    body = 'types = ("i32",)\noutputs = {"y": ("rows",)}\ndef reference(self, x): return x.sum(axis=1)'
    kernel = each_column("const int* x, int* y", "sum += x[at], y[row] = sum", before=f"{total} sum = 0")
    assert mine(body, "mine --data all", kernel).verdicts == [verdict]


@pytest.mark.parametrize(("power", "verdict"), [("powf(beta, 2)", "pass"), ("beta * beta * 1.0001f", "wrong")])
def test_a_kernel_may_round_arithmetic_on_the_problems_numbers(mine, power, verdict):
    body = """
        beta = hipdriver.number(0.999)

        def reference(self, x):
            assert self.beta > 0 and int(2 * self.beta) == 1 and __import__("math").sqrt(1 - self.beta) > 0
            return x / (1 - self.beta**2)
    """
    kernel = each_column("const float* x, float* y, float beta", f"y[at] = x[at] / (1 - {power})")
    assert mine(body, "mine", kernel).verdicts == [verdict]


@pytest.mark.parametrize(
    ("value", "verdict"),
    [
        ("v / (1 + __expf(-v))", "pass"),
        ("v / 2 * (1 + tanhf(v / 2))", "pass"),
        ("v < -200 ? NAN : v / (1 + expf(-v))", "wrong"),
    ],
)
def test_a_sigmoid_is_judged_where_its_exponential_overflows(mine, value, verdict):
    kernel = each_column("const float* x, float* y", f"float v = x[at]; y[at] = {value}")
    body = "def reference(self, x): return x / (1 + np.exp(-x))"
    assert mine(body, "mine --cols 99 --data all", kernel).verdicts == [verdict]


@pytest.mark.parametrize(("factor", "verdict"), [("(1 / 15.f)", "pass"), ("(1 / 15.001f)", "wrong")])
def test_real_numbers_that_are_made_of_integers_alone_get_a_bound(mine, factor, verdict):
    body = """
        types = ("u8",)
        fixed_types = {"y": "f32"}

        def reference(self, x):
            return np.array([0, 1, 3, 4])[x >> 6] * (x & 15) / 15
    """
    statement = f"int table[] = {{0, 1, 3, 4}}; y[at] = table[x[at] >> 6] * (x[at] & 15) * {factor}"
    assert mine(body, "mine --data all", each_column("const uint8_t* x, float* y", statement)).verdicts == [verdict]


def test_a_reference_that_names_the_inputs_in_another_order_is_refused(mine):
    body = 'inputs = ("x", "w")\ndef reference(self, w, x): return x - w'
    mine(body, "mine").says(2, "'reference' takes w, x, but the inputs are x, w")


def test_a_step_of_a_chain_takes_a_size_that_no_shape_gives(mine):
    body = """
        step = hipdriver.size(2)
        inputs = {"x": ("rows", "cols")}
        outputs = {"y": ("rows", "cdiv(cols, step)")}

        def reference(self, x):
            return x[:, :: self.step]

        host = reference
    """
    outcome = mine(body, "chain --shape 1x7 --fill iota --print --device cpu --format jsonl mine:step=3")
    assert outcome.record["values"] == [0, 3, 6]


def test_sparse_data_follows_the_axis_that_is_summed(mine, tmp_path):
    body = 'outputs = {"y": ("cols",)}\ndef reference(self, x): return x.sum(axis=0)\nhost = reference'
    assert mine(body, "mine --dtype f64 --rows 800 --cols 5 --data sparse --save out").verdicts == ["pass"]
    assert np.count_nonzero(np.load(next(tmp_path.glob("out/*")))["x"], axis=0).tolist() == [8] * 5


@pytest.mark.parametrize(("factor", "verdict"), [("1", "pass"), ("2", "wrong")])
def test_several_outputs_with_a_declared_bound_and_a_host_function(mine, factor, verdict):
    body = """
        outputs = {"x": ("rows", "cols"), "total": ("rows",)}

        def reference(self, x):
            return {"x": -x, "total": x.sum(axis=1)}

        def accuracy(self, rounding, right, x):
            return {"x": 0, "total": rounding.sum(x, axis=1)}

        def host(self, x):
            return -x, x.sum(axis=1) * FACTOR
    """
    assert mine(body.replace("FACTOR", factor), "mine").verdicts == [verdict]


LARGE = "mine --rows 1100 --cols 1000 --data random"
NOTING = """
    outputs = {{"y": ("rows", "cols"), "total": ("rows",)}}
    {declaration}

    def reference(self, x):
        print(x.size, file=open("{folder}/sizes", "a"))
        return x + {added}, x.sum(axis=1)
"""


@pytest.mark.parametrize(
    ("added", "in_kernel", "is_cut"),
    [("1", "1", True), ("np.arange(self.rows)[:, None] // 1024", "row / 1024", False)],
    ids=["independent rows", "rows that know their place"],
)
def test_a_large_reference_runs_in_blocks_only_if_its_rows_are_independent(mine, tmp_path, added, in_kernel, is_cut):
    body = NOTING.format(declaration="", folder=tmp_path, added=added)
    statement = f"y[at] = x[at] + {in_kernel}, total[row] += x[at]"
    kernel = each_column("const float* x, float* y, float* total", statement, before="total[row] = 0")
    assert mine(body, LARGE, kernel).verdicts == ["pass"]
    assert (max(map(int, (tmp_path / "sizes").read_text().split())) < 1100 * 1000) == is_cut


@pytest.mark.long
def test_a_wrong_element_in_a_later_block_is_found(mine, tmp_path):
    body = NOTING.format(declaration='independent = ("rows",)', folder=tmp_path, added="1")
    statement = "y[at] = x[at] + (row != 1099 || i != 3), total[row] += x[at]"
    kernel = each_column("const float* x, float* y, float* total", statement, before="total[row] = 0")
    assert mine(body, LARGE, kernel).record["details"][0].startswith("First: y[rows=1099, cols=3]")


def test_a_false_claim_of_independence_is_the_plugins_mistake(mine, tmp_path):
    body = NOTING.format(declaration='independent = ("rows",)', folder=tmp_path, added="x.max()")
    mine(body, LARGE, "(float* x, float* y, float* total, int cols) {}").says(2, "'rows' is not independent")


def test_a_reference_that_is_too_large_is_refused(mine):
    body = 'outputs = {"y": ("rows",)}\ndef reference(self, x): return (x[:, :, None] * x[:, None, :]).sum(axis=(1, 2))'
    mine(body, "mine --rows 1 --cols 1000000", "(float* x, float* y, int cols) {}").says(3, "the reference needs more")


@pytest.mark.long
def test_a_costly_reference_counts_in_the_budget(mine):
    """Each output takes cols^2 operations in the reference, and only cols in the kernel."""
    body = 'outputs = {"y": ("rows",)}\ndef reference(self, x): return (x[:, :, None] * x[:, None, :]).sum(axis=(1, 2))'
    statement = "sum += x[at], y[row] = sum * sum"
    record = mine(body, CHECK, each_column("const float* x, float* y", statement, before="double sum = 0")).record
    assert record["verdict"] == "pass"
    assert "cols past 33,000: too slow or too large here" in record["check"]["not_checked"]


def test_a_step_of_a_chain_finds_its_sizes_through_an_expression(mine):
    body = """
        inputs = {"x": ("rows", "2 * cols")}
        outputs = {"y": ("rows", "cols")}

        def reference(self, x):
            return x[:, ::2]

        host = reference
    """
    outcome = mine(body, "chain --shape 2x22 --fill iota --print --device cpu --format jsonl mine neg")
    assert outcome.records[-1]["values"] == [-value for value in range(0, 44, 2)]


@pytest.mark.parametrize(
    ("declaration", "phrase"),
    [
        ('outputs = {"y": ("rows", "2 * col")}', "names 'col', and that is not one of its sizes. Did you mean 'cols'"),
        ('outputs = {"y": ("rows", "2 *")}', "cannot be read"),
        ('outputs = {"y": ("rows", "cols // 2")}', "'/' divides whole numbers"),
        ('outputs = {"y": (rows,)}', "write the size's name in quotes"),
        ('outputs = {"x": ("rows",)}', "needs the same axes"),
        ('outputs = ("y",)\ndef output(self, x): return x.shape', "keep one of them"),
        ('outputs = ("y",)\nin_place = True', "To update an input, name it there"),
        ('optional = ("z",)', "optional names 'z'"),
        ('optional = ("y",)', "cannot be optional"),
        ('constraints = ("heads > 1",)', "the constraint 'heads > 1' names 'heads'"),
        ('independent = ("cols",)\noutputs = {"y": ("rows",)}', "it is no axis of the output 'y'"),
        ('ld = hipdriver.stride("z")', "the stride 'ld' is for 'z'"),
        ('form = hipdriver.choice("erf")', "a tuple of plain words"),
        ("accuracy = 1e-3", "Leave it out to have the bound derived"),
        ('outputs = ("y", "z")', "must return a dictionary with the outputs y, z"),
    ],
)
def test_a_mistake_in_the_declarations_is_named(mine, declaration, phrase):
    kernel = "(float* x, float* y, float* z, int cols) {}"
    mine(f"{declaration}\ndef reference(self, x): return x", "mine", kernel).says(2, "p.py:", phrase)
