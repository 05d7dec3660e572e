"""Whatever a parser is given, it returns a result or raises an input error. For more: --hypothesis-profile fuzz."""

import contextlib
import csv
import io
import json
import shlex

import numpy as np
import pytest
from hipdriver.core.case import KernelFile
from hipdriver.core.errors import InputError
from hipdriver.core.fields import fields_of
from hipdriver.core.target import cpu_target
from hipdriver.engine.binding import Inapplicable, bind
from hipdriver.engine.selection import Selection, complete
from hipdriver.ops import OPERATORS
from hipdriver.output.comparison import Comparison
from hipdriver.output.reading import read_records
from hipdriver.source.expression import parse
from hipdriver.source.kernel import load_kernel
from hipdriver.sweeps.found import Found
from hipdriver.sweeps.logs import read_log
from hipdriver.sweeps.ranges import parse_range
from hipdriver.sweeps.tables import find_header, read_table
from hypothesis import given
from hypothesis import strategies as st
from support import CORPUS, TESTS, load
from test_logs import LINES

JUNK = st.text(max_size=4) | st.sampled_from(["9" * 30, "-1", "0", "1e999", "nan", "٣", "²", "\\\n", "\n", '"', "'"])


def salad(vocabulary, separator=" ", most=14):
    return st.lists(st.sampled_from(vocabulary.split()) | JUNK, max_size=most).map(separator.join)


@st.composite
def damaged(draw, texts, pieces):
    """One of the texts, with a few stretches replaced."""
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(pieces) + text[start + draw(st.integers(0, 12)) :]
    return text


@given(salad("m n 0 1 7 0x10 1.5 + - * / % << >> < == and or not ! ~ ? : ( ) , cdiv min clog2 & |"))
def test_expressions(text):
    with contextlib.suppress(InputError, ArithmeticError):
        expression = parse(text)
        assert isinstance(expression.evaluate(dict.fromkeys(expression.names(), 5)), int | float)


ARITHMETIC = st.recursive(
    st.integers(0, 99).map(str),
    lambda parts: st.tuples(parts, st.sampled_from("+-*"), parts).map(" ".join) | parts.map("({})".format),
    max_leaves=10,
)


@given(ARITHMETIC)
def test_arithmetic_agrees_with_python(text):
    assert parse(text).evaluate({}) == eval(text)


CPP = "{ } ( ) < > , ; * :: = # #if #else #endif #define #include template typename __global__ struct using"
CPP += " /* // op: : -> namespace operator"
CPP += " grid: define: bind: requires: launch: types: align: | f16 m wave dtype alpha / 0 typedef"
KERNELS = [path.read_text() for path in sorted([*CORPUS.glob("*.hip"), *(TESTS / "methods").glob("*.hip")])]


@given(
    damaged(KERNELS, salad(CPP, most=4))
    | damaged([text[: text.index("{")] + "{}" for text in KERNELS], salad(CPP, most=3))
)
def test_kernel_files(tmp_path, text):
    (tmp_path / "k.hip").write_text(text, errors="replace")
    with contextlib.suppress(InputError, Inapplicable):
        kernel = load_kernel(KernelFile(tmp_path / "k.hip"), cpu_target(), OPERATORS)
        assert bind(kernel, complete(kernel, {})).program.entries


@given(salad("0 1 7 64 : x x2 , -", ""))
def test_ranges(text):
    with contextlib.suppress(InputError):
        values = parse_range(text)
        assert 0 <= values[0] <= values[-1]


@given(damaged(LINES, salad("-m -f gemm --lda -r --alpha { } [ : , & * ! - x 1 -O -D --slices --a_type f8_r", most=3)))
def test_logs(text):
    for number, item in read_log(text.split("\n")):
        assert number >= 1
        if isinstance(item, Found):
            json.dumps([item.problem.record(), str(item.problem), item.problem.flags()], allow_nan=False)


TABLES = [
    "op,dtype,m,n,alpha,trans_a,lda\ngemm,f16,1,2,0.5,T,9\n",
    'op;dy;dx;dims;slices\ngetitem;4x3;9x3;0;"0x1x8x2"\n',
]


@given(damaged(TABLES, salad(', ; " 1.0 1,024 x op needs calls softmax transpose', "", most=3)))
def test_tables(text):
    lines = text.split("\n")
    with contextlib.suppress(InputError):
        for number, _ in read_table(lines, header, "t", print) if (header := find_header(lines)) else ():
            assert number >= header.line


@given(damaged([json.dumps(each) for each in load(TESTS / "results" / "schema-1.jsonl")], salad('null [] {} "" : , 0')))
def test_result_files(tmp_path, text):
    (tmp_path / "r.jsonl").write_text(text, errors="replace")
    with contextlib.suppress(InputError):
        records = list(read_records(tmp_path / "r.jsonl", print))
        comparison = Comparison(records, 0.05, across_devices=False)
        assert all(comparison.add(record).outcome != "slower" for record in records[-1:])


@pytest.mark.parametrize("op", ["gemm", "transpose", "softmax", "getitem"])
def test_a_problem_survives_its_flags_and_its_record(op):
    operator = OPERATORS[op]
    by_flag = {field.flags[0]: (name, field) for name, field in fields_of(operator).items()}
    for values in Selection(operator, [cpu_target()]).random({}, 0, 150):
        problem, said = operator.from_fields(values), {}
        flags = iter(shlex.split(shlex.join(problem.flags())))
        for name, field in map(by_flag.get, flags):
            said[name] = field.is_switch or field.parse(next(flags))
        assert operator.from_fields(said) == problem
        csv.writer(text := io.StringIO()).writerows([["op", *problem.record()], [op, *problem.record().values()]])
        lines = text.getvalue().splitlines()
        ((_, found),) = read_table(lines, find_header(lines), "t", pytest.fail)
        assert found.problem == problem
        assert all(np.unique(each.offsets()).size == each.count for each in problem.buffers()[2:3] if each.count < 1e5)
