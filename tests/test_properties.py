"""Whatever a parser is given, it returns a result or raises an input error. For more: --hypothesis-profile fuzz."""

import collections
import csv
import io
import itertools
import json
import shlex
import subprocess

import numpy as np
import pytest
from hipdriver.core.errors import InputError
from hipdriver.core.expression import parse
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.subject import Refusal
from hipdriver.core.target import cpu_target
from hipdriver.engine.plan.completion import complete
from hipdriver.engine.plan.drawing import random_fields
from hipdriver.ops import OPERATORS
from hipdriver.output.comparison import Comparison
from hipdriver.output.reading import read_records
from hipdriver.subjects.finding import open_subject, operator_of
from hipdriver.subjects.missing import NoSubject
from hipdriver.sweeps.found import Found
from hipdriver.sweeps.logs import read_log
from hipdriver.sweeps.ranges import parse_range
from hipdriver.sweeps.tables import find_header, read_table
from hypothesis import given
from hypothesis import strategies as st
from support import CORPUS, TESTS, load
from sweeps.test_logs import LINES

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


def fuzz(texts, check, refusals=(InputError,)):
    """Runs a check on many texts. It may refuse some, but a tenth must get through, or it would test nothing."""
    outcomes = collections.Counter()

    @given(texts)
    def run(text):
        try:
            check(text)
        except refusals:
            outcomes["refused"] += 1
        else:
            outcomes["accepted"] += 1

    run()
    assert outcomes["refused"] > 0
    assert outcomes["accepted"] >= outcomes.total() / 10, outcomes


def test_expressions():
    def check(text):
        expression = parse(text)
        value = expression.evaluate(dict.fromkeys(expression.names(), 5))
        assert isinstance(value, int | float)
        assert expression.may_be_real(()) or isinstance(value, int)

    words = "m n 0 1 7 0x10 1.5 + - * / % << >> < == and or not ! ~ ? : ( ) , cdiv min clog2 & |"
    whole = ["cdiv(m, 16) * 16 - m", "m % 4 == 0 and not n < 7", "m > 1 ? min(m, n, 1.5) : clog2(n) << 2"]
    fuzz(
        salad(words) | damaged(whole, salad(words, most=1)) | st.sampled_from(whole),
        check,
        (InputError, ArithmeticError),
    )


BINARY = ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "&&", "||", "<", "<=", ">", ">=", "==", "!="]


def test_every_pair_of_operators_agrees_with_c():
    values, refused = {}, set()
    forms = ["7 {} 3 {} 2", "-7 {} 0x3 {} 2", "!0 {} 5 {} 1", "~6 {} 1 {} +1", "0 ? 9 : 4 {} 4 ? 3 : 2 {} 2"]
    for form, pair in itertools.product(forms, itertools.product(BINARY, repeat=2)):
        text = form.format(*pair)
        try:
            values[text] = int(parse(text).evaluate({}))
        except InputError:
            refused.add(pair)
    # Only chains such as `a < b < c` are refused, because people mean something else by them than C does.
    assert refused == {*itertools.product(["<", "<=", ">", ">="], repeat=2), *itertools.product(["==", "!="], repeat=2)}
    script = [f"#if ({text}) != {value}\n#error {text} is not {value}\n#endif\n" for text, value in values.items()]
    done = subprocess.run(["g++", "-E", "-w", "-x", "c++", "-"], input="".join(script), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:1000]


@given(st.integers(-1000, 10**6), st.integers(1, 1000))
def test_the_functions_meet_their_definitions(m, n):
    def value(text):
        return parse(text).evaluate({"m": m, "n": n})

    assert (value("cdiv(m, n)") - 1) * n < m <= value("cdiv(m, n)") * n
    assert 2 ** value("clog2(n)") / 2 < n <= 2 ** value("clog2(n)")
    assert [value("min(m, n, 7)"), value("max(m, n, 7)")] == sorted([m, n, 7])[::2]


CPP = "{ } ( ) < > , ; * :: = # #if #else #endif #define #include template typename __global__ struct using"
CPP += " /* // op: : -> namespace operator"
CPP += " grid: define: bind: requires: launch: types: align: | f16 m wave dtype alpha / 0 typedef"
KERNELS = [path.read_text() for path in sorted([*CORPUS.glob("*.hip"), *(TESTS / "methods").glob("*.hip")])]


def test_kernel_files(tmp_path):
    def check(text):
        (tmp_path / "k.hip").write_text(text, errors="replace")
        file = KernelFile(tmp_path / "k.hip")
        subject = open_subject(file, operator_of(file), cpu_target())
        plan = subject.plan(complete(subject, {}))
        if isinstance(plan, Refusal):
            assert plan.text
        else:
            assert plan.program.entries
            assert all(entry.partition("<")[0].split("::")[-1] in plan.program.source for entry in plan.program.entries)

    without_bodies = [text[: text.index("{")] + "{}" for text in KERNELS]
    texts = damaged(KERNELS, salad(CPP, most=4)) | damaged(without_bodies, salad(CPP, most=3))
    fuzz(texts, check)


def test_ranges():
    def check(text):
        values = parse_range(text)
        assert 0 <= values[0] <= values[-1]

    words = "0 1 7 64 : x x2 , -"
    fuzz(salad(words, "") | damaged(["16", "1:64:7", "16:4096:x2"], salad(words, "", most=1)), check)


@given(damaged(LINES, salad("-m -f gemm --lda -r --alpha { } [ : , & * ! - x 1 -O -D --slices --a_type f8_r", most=3)))
def test_logs(text):
    for number, item, _ in read_log(text.split("\n")):
        assert number >= 1
        if isinstance(item, Found):
            json.dumps([item.problem.record(), str(item.problem), item.problem.flags()], allow_nan=False)


TABLES = [
    "op,dtype,m,n,alpha,trans_a,lda\ngemm,f16,1,2,0.5,T,9\n",
    'op;dy;dx;dims;slices\ngetitem;4x3;9x3;0;"0x1x8x2"\n',
]


def test_tables():
    def check(text):
        lines = text.split("\n")
        header = find_header(lines)
        rows = list(read_table(lines, header, "t", print)) if header else []
        assert all(number >= header.line for number, _, _ in rows)
        if not any(isinstance(item, Found) for _, item, _ in rows):
            raise InputError("no row gives a problem")

    fuzz(damaged(TABLES, salad(', ; " 1.0 1,024 x op needs calls softmax transpose', "", most=3)), check)


def test_result_files(tmp_path):
    def check(text):
        (tmp_path / "r.jsonl").write_text(text + "\n", errors="replace")
        records = list(read_records(tmp_path / "r.jsonl", print))
        if not records:
            raise InputError("no line is a record")
        comparison = Comparison(records, 0.05, across_devices=False)
        assert comparison.add(records[-1]).outcome != "slower"

    lines = [json.dumps(each) for each in load(TESTS / "results" / "schema-1.jsonl")]
    fuzz(damaged(lines, salad('null [] {} "" : , 0')) | damaged(lines, salad("0 1", "", most=1)), check)


@pytest.mark.parametrize("op", ["gemm", "transpose", "softmax", "getitem"])
def test_a_problem_survives_its_flags_and_its_record(op):
    operator = OPERATORS[op]
    by_flag = {field.flags[0]: (name, field) for name, field in operator.declared_fields.items()}
    for values in random_fields(NoSubject(operator, cpu_target(), ""), {}, 0, 150):
        problem, said = operator.from_fields(values), {}
        flags = iter(shlex.split(shlex.join(problem.flags())))
        for name, field in map(by_flag.get, flags):
            said[name] = field.is_switch or field.parse(next(flags))
        assert operator.from_fields(said) == problem
        csv.writer(text := io.StringIO()).writerows([["op", *problem.record()], [op, *problem.record().values()]])
        lines = text.getvalue().splitlines()
        (row,) = read_table(lines, find_header(lines), "t", pytest.fail)
        assert row.item.problem == problem
        assert all(np.unique(each.offsets()).size == each.count for each in problem.buffers()[2:3] if each.count < 1e5)
