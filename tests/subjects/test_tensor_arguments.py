"""What a launcher is given for its tensors and lists, and what its results are taken for. extensions/ is all right."""

import pytest
from hipdriver.core.errors import InputError
from hipdriver.core.returned import Returned, outputs_for
from hipdriver.core.tensor_axes import shown_tensors, sizes_shown_by
from hipdriver.ops import OPERATORS
from hipdriver.refs.dtypes import F32
from support import TESTS, edited

FOLDER = TESTS / "subjects" / "extensions"
RUN = "-t 0 --format jsonl --device cpu --wave 32"
CHECK = "check --format jsonl --device cpu --wave 32"
LISTS = "bind: kernel_size = win, padding = pad"
POOL = "pool -n 1 -c 2 --in-h 7 --in-w 9 --win-h 2 --win-w 3 --stride-h 1 --stride-w 2 --pad-w 1"


def shapes(op, fields, dims=None):
    problem = OPERATORS[op].from_fields(fields)
    known = list(sizes_shown_by(problem, ["x"]))
    shown = shown_tensors(problem, known, dims)
    return {buffer.name: shown[buffer.name].shape_in(buffer) for buffer in problem.buffers()}


@pytest.mark.parametrize(
    ("op", "tensors", "expected"),
    [
        ("quantize", "x q scale", "rows cols"),
        ("groupnorm", "x y mean", "n c spatial"),
        ("attention", "q k v", "batch heads kv_heads seq_q seq_k head_dim"),
        ("conv", "x weight y", "n c k in_h in_w fil_h fil_w"),
        ("pool", "x y", "n c in_h in_w"),
    ],
)
def test_a_size_that_only_an_output_shows_is_not_taken_as_known(op, tensors, expected):
    assert list(sizes_shown_by(OPERATORS[op].from_fields({}), tensors.split())) == expected.split()


@pytest.mark.parametrize(
    ("op", "fields", "dims", "expected"),
    [
        ("reduce", {"outer": 1, "length": 7}, None, {"x": (1, 7), "y": (1,)}),
        ("reduce", {"outer": 1, "length": 7}, 1, {"x": (7,), "y": ()}),
        ("bnorm", {"n": 2, "c": 3, "spatial": 1}, None, {"x": (2, 3, 1)}),
        ("bnorm", {"n": 2, "c": 3, "spatial": 20}, 4, {"x": (2, 3, 4, 5), "mean": (3,)}),
        ("groupnorm", {"n": 2, "c": 8, "spatial": 7, "layout": "nhwc"}, 4, {"x": (2, 1, 7, 8)}),
        ("rmsnorm", {"rows": 6, "cols": 5}, 3, {"x": (2, 3, 5), "weight": (5,), "rstd": (2, 3)}),
        ("softmax", {"outer": 6, "length": 5}, 3, {"x": (2, 3, 5)}),
    ],
)
def test_a_tensor_keeps_its_axes_and_may_have_more_or_fewer(op, fields, dims, expected):
    assert expected.items() <= shapes(op, fields, dims).items()


def test_an_impossible_number_of_dimensions_is_refused():
    with pytest.raises(InputError, match=r"a has 2 dimensions, not 3\. For a further one, say 'requires: batch >= 1'"):
        shapes("gemm", {}, 3)


@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        ([(3, 8), (3, 1)], ["y", "rstd"]),
        ([(24,), None], ["y", None]),
        ([(8, 3)], ["y"]),
        ([(3, 8), (2,)], ["y", "rstd"]),
        ([(3, 8), (3,), (2,)], ["y", "rstd", None]),
        ([(3,), (3, 8)], "return_0 = rstd, return_1 = y"),
        ([(3, 8), (3, 8)], "return_0 = y, return_1 = null"),
        ([(3, 8), (3,), (3, 8)], "return_0 = y, return_1 = rstd, return_2 = null"),
    ],
)
def test_results_go_by_their_positions_and_never_by_their_shapes(returned, expected):
    problem = OPERATORS["rmsnorm"].from_fields({"rows": 3, "cols": 8, "dtype": F32})
    tensors = [shape and Returned(shape, F32) for shape in returned]
    arguments = (tensors, problem, shown_tensors(problem, ()), ["y"], ["rstd"])
    if isinstance(expected, list):
        assert outputs_for(*arguments) == expected
    else:
        with pytest.raises(InputError, match=f"'bind: {expected}'"):
            outputs_for(*arguments)


def test_a_list_has_a_number_for_each_axis(cli, no_diagnosis):
    flags = (POOL, RUN, "--kernel", FOLDER / "pool.cu")
    assert cli(*flags, ["--header", LISTS]).verdicts == ["pass"]
    assert cli(*flags, ["--header", f"{LISTS}, stride = (stride_w, stride_h)"]).verdicts != ["pass"]


def test_a_list_that_is_too_short_is_named(cli):
    header = f"{LISTS}, stride = stride_h; requires: stride_w == 2"
    record = cli(POOL, RUN, "--kernel", FOLDER / "pool.cu", ["--header", header]).record
    assert record["verdict"] == "unsupported"
    assert "pool.cu:20: index 1 is out of range for a list of 1" in record["reason"]
    assert "say 'bind: stride = stride'" in record["reason"]


def test_a_launcher_is_given_the_dimensions_that_it_asks_for(cli):
    flags = ("bnorm -n 2 -c 3 --spatial 12", RUN, "--kernel", FOLDER / "bnorm.cu")
    assert cli(*flags).verdicts == ["pass"]
    assert cli(*flags, "--header 'tensor-dims: 3'").verdicts == ["unsupported"]
    cli(*flags, "--header 'tensor-dims: 9'").says(2, "x has from 2 to 8 dimensions, not 9")


def test_the_less_usual_calls_give_what_the_real_ones_do(cli):
    outcome = cli("transpose --rows 3 --cols 5", RUN, "--kernel", FOLDER / "host_calls.cu")
    assert outcome.verdicts == ["pass"], outcome


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (
            "torch::empty({x.size(0)}); ",
            "Argument 2 of the launch at k.cu:13 points to the tensor of k.cu:12, which is on",
        ),
        pytest.param(
            "torch::from_blob(new float[9], {x.size(0)}); ", "points to the host's memory", marks=pytest.mark.slow
        ),
    ],
)
def test_a_pointer_to_the_hosts_memory_is_named(cli, write, no_diagnosis, new, words):
    write("k.cu", edited(FOLDER / "reduce.cu", "torch::empty({x.size(0)}, x.options());", new))
    record = cli("reduce --outer 3 --length 5", RUN, "--kernel k.cu").record
    assert record["verdict"] == "fault"
    assert words in " ".join(record["details"])


@pytest.mark.slow
def test_host_code_that_does_not_compile_blames_only_an_include_that_might_help(cli, write):
    text = edited(FOLDER / "reduce.cu", "TORCH_CHECK(", "MY_CHECK(")
    write("k.cu", f'#include <vector>\n#include <cublas_v2.h>\n#include "mine.h"\n{text}')
    cli("reduce", RUN, "--kernel k.cu").says(2, "MY_CHECK", "were taken as empty: mine.h.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "header"),
    [
        ("quantize", []),
        ("reduce", []),
        ("bnorm", []),
        ("pool", [LISTS]),
        ("attention", ["requires: kv_heads == heads"]),
    ],
)
def test_a_right_extension_passes(cli, op, header):
    outcome = cli(CHECK, FOLDER / f"{op}.cu", "--op", op, *(["--header", line] for line in header))
    assert set(outcome.verdicts) == {"pass"}, outcome


@pytest.mark.slow
def test_results_in_another_order_need_a_bind(cli, write):
    write("k.cu", edited(FOLDER / "bnorm.cu", "{y, mean, rstd}", "{mean, rstd, y}"))
    flags = ("bnorm -n 2 -c 3 --spatial 12", RUN, "--kernel k.cu")
    line = "bind: return_0 = mean, return_1 = rstd, return_2 = y"
    cli(*flags).says(2, line)
    assert cli(*flags, ["--header", line]).verdicts == ["pass"]
