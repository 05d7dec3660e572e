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
from hipdriver.core.errors import CompileError, InputError
from hipdriver.core.expression import parse
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.subject import Refusal
from hipdriver.core.target import cpu_target
from hipdriver.devices.cpu import assembly
from hipdriver.devices.cpu.ptx import linker
from hipdriver.devices.cpu.ptx import syntax as ptx
from hipdriver.engine.plan.completion import complete
from hipdriver.engine.plan.drawing import random_fields
from hipdriver.ops import OPERATORS
from hipdriver.output.comparison import Comparison
from hipdriver.output.reading import read_records
from hipdriver.source.function import FunctionSource
from hipdriver.source.launcher import LauncherSource
from hipdriver.source.launchers import find_launcher
from hipdriver.source.python import function_in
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


LAUNCHERS = [
    (TESTS / "subjects/launchers" / name).read_text() for name in ("extension.cu", "by_size.hip", "two_launches.cu")
]


def test_launchers(tmp_path):
    def check(text):
        (tmp_path / "k.cu").write_text(text, errors="replace")
        file = KernelFile(tmp_path / "k.cu", "rms_norm", ("op: rmsnorm",), (TESTS / "subjects/launchers",))
        launcher = find_launcher(file)
        if launcher is None:
            raise InputError("it has no launcher")
        assert launcher.name.rpartition("::")[2] in text
        assert LauncherSource(file, launcher, operator_of(file), cpu_target()).passing

    fuzz(damaged(LAUNCHERS, salad(f"{CPP} <<< >>> torch::Tensor [&] return", most=3)), check)


FUNCTIONS = [path.read_text() for path in sorted((TESTS / "subjects/functions").glob("*.py"))]


def test_python_files(tmp_path):
    def check(text):
        (tmp_path / "f.py").write_text(text, errors="replace")
        file = KernelFile(tmp_path / "f.py")
        source = FunctionSource(file, function_in(file), operator_of(file), cpu_target())
        assert all(parameter.name in text for parameter, _ in source.passed)

    words = "def class import from . * ** / @ ( ) : , = # op: bind: types: define: lambda return x \t"
    fuzz(damaged(FUNCTIONS, salad(words, most=2)), check)


PTX = """
.version 8.0
.target sm_90
.address_size 64
.const .align 4 .b8 table[8] = {1, 0, 0, 0, 2, 0, 0, 0};
.func (.param .b32 out) twice(.param .b32 in) { .reg .b32 %r<3>; ld.param.b32 %r1, [in]; shl.b32 %r2, %r1, 1;
    st.param.b32 [out+0], %r2; ret; }
.visible .entry k(.param .u64 x, .param .align 8 .b8 sizes[16]) .maxntid 32, 1, 1
{
    .reg .pred %p<2>; .reg .f32 %f<4>; .reg .b32 %r<4>; .reg .b64 %rd<3>;
    .shared .align 16 .b8 tile[128];
    .loc 1 3 5
    ld.param.u64 %rd1, [x]; mov.u32 %r1, %tid.x; setp.ge.s32 %p1, %r1, 0x10;
    @!%p1 bra DONE;
    ld.global.nc.v2.f32 {%f1, %f2}, [%rd1+-8]; fma.rn.f32 %f3, %f1, %f2, 0f3F800000;
    shfl.sync.bfly.b32 %r2|%p1, %r1, 1, 31, -1; st.shared.f32 [tile+4], %f3; bar.sync 0;
    { .param .b32 a; .param .b32 b; st.param.b32 [a], %r2; call.uni (b), twice, (a); ld.param.b32 %r3, [b]; }
DONE:
    ret;
}
.file 1 "k.cu"
"""


def test_ptx():
    def check(text):
        module = ptx.parse(text)
        functions = [each for each in module.scope.names.values() if isinstance(each, ptx.Function)]
        entries = [each for each in functions if each.is_entry and each.is_defined]
        assert linker.translate(module, entries, lambda instruction: "").cpp

    words = "{ } ( ) [ ] < > , ; : | @ ! + - = %r1 %rd9 .reg .b32 .v4 .param .entry .align .loc 0f 0x 7 DONE tile"
    fuzz(damaged([PTX], salad(words, most=2)), check, (ptx.PtxError, CompileError))


ASSEMBLY = [
    'void f() { asm volatile("v_add_f32 %0, %1, %2 row_shr:1 row_mask:0xf" : "=v"(a) : "v"(b), "v"(c[1])); }',
    'void f() { asm("s_waitcnt lgkmcnt(0)\\n s_barrier" ::: "memory"); asm("v_mov_b32 %[to], 1.0" : [to] "+v"(a)); }',
    'float load(int4 r, int at, int s, int glc) __asm("llvm.amdgcn.raw.buffer.load.f32");',
]


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@given(damaged(ASSEMBLY, salad('( ) [ ] " : , ; % %9 %% asm quad_perm:[ 0x v_fma_f32 row_shl: -', most=2)))
def test_amds_inline_assembly(text):
    text = f'# 1 "k.hip"\n{text}'  # As the preprocessor starts it.
    assert assembly.translate(text).text.count("\n") == text.count("\n")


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
