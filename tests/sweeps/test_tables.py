"""CSV files as people save them."""

import pytest
from hipdriver.core.text import read_text
from hipdriver.ops.gemm import Gemm
from hipdriver.ops.softmax import Softmax
from hipdriver.refs.dtypes import F16
from hipdriver.sweeps.gathering import Gathering

CLEAN = "op,dtype,m,alpha,trans_a,length\ngemm,f16,1024,0.5,T,\nsoftmax,,,,,7\n"
PROBLEMS = [Gemm(dtype=F16, m=1024, alpha=0.5, trans_a=1), Softmax(length=7)]


@pytest.fixture
def read(write):
    def read(text, name="t.csv"):
        complaints = []
        gathering = Gathering(complaints.append, lambda note: None)
        gathering.read(write(name, text))
        return [each.operator.from_fields(each.given) for each in gathering], [each.reason for each in complaints]

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("Größen, Q3\n\n" + CLEAN).encode("latin-1"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.5", "0,5").replace("1024", "1024,0"),
        CLEAN.replace(",T,", ",TRUE,"),
        CLEAN.upper().replace(",", " , ").replace("TRANS_A", "Trans A"),
        CLEAN.replace("\n", "\n,,,,,\n\n") + CLEAN,
        ",op,dtype,m,alpha,transA,length,owner\n0,gemm,half,1024.0,5e-1,1.0,,me\n1,softmax,,,,,7.0,\n",
        '"op","m","alpha","trans_a","length"\n"gemmfp16","1 024",".5","t"\n# a comment\n"softmax",NA,,,7',
        'op,note,dtype,m,alpha,trans_a,length\ngemm,"first\n\n# ""second"", too",f16,1024,0.5,T,\nsoftmax,,,,,,7\n',
        ("中文标题\n" + CLEAN).encode("utf-16-le"),
    ],
    ids=range(12),
)
@pytest.mark.parametrize("name", ["t.csv", "no suffix é"])
def test_every_spelling_gives_the_same_problems(read, text, name):
    assert read(text, name) == (PROBLEMS, [])


@pytest.mark.parametrize(
    ("row", "phrase"),
    [
        ('gemm,,"1,024"', "thousands separator"),
        ("gemm,,1.000", "thousands separator"),
        ('gemm,,4,"1,500"', "decimal comma"),
        ("gemm,,1.5", "not a whole number"),
        ("gemm,,1,2,N,,9", "7 cells"),
        ("gemm,,,,,9", "gemm has no length"),
        ("gemm,f16", "ends before the column 'm'"),
        ("gem", "Did you mean 'gemm'"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_read(read, row, phrase):
    problems, (complaint,) = read(CLEAN.replace("\nsoftmax", f"\n{row}\nsoftmax"))
    assert problems == PROBLEMS
    assert "t.csv:3: " in complaint
    assert phrase in complaint


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("m,n,k\n1,2,3\n", "no header row"),
        ("op,alhpa\ngemm,2\n", "Did you mean 'alpha'"),
        ("op,m,M\n", "twice"),
        ("op,m\ngemm," + "1" * 2**20, "longer than the limit"),
        (b"PK\x03\x04\x00\x00", "not a text file"),
        ("op,m\ngemm,\x0012\n", "not a text file"),
        ("op,m,kernel\ngemm,4,wrong.hip\n", "give --kernel on the command line"),
        ("op,m,Device\ngemm,4,hip\n", "the column 'Device' cannot be used"),
    ],
    ids=range(8),
)
def test_a_bad_file(read, text, phrase):
    problems, (complaint,) = read(text)
    assert problems == []
    assert phrase in complaint


def test_a_quote_that_is_never_closed_spoils_only_its_own_row(read):
    problems, (complaint,) = read('op,note,m\ngemm,"open,1\ngemm,"closed",2\ngemm,,3\n')
    assert [problem.m for problem in problems] == [2, 3]
    assert "t.csv:2: " in complaint


def test_too_many_rows_are_refused_before_any_is_parsed(read, monkeypatch):
    monkeypatch.setattr("hipdriver.sweeps.found.MAX_PROBLEMS", 3)
    monkeypatch.setattr(Gemm, "from_fields", classmethod(lambda cls, values: Gemm() if not values else pytest.fail()))
    problems, (complaint,) = read("op,m\n" + "gemm,1\n" * 9 + "gemm,2\ngemm,3\ngemm,4\n")
    assert (problems, "t.csv:13: a sweep has at most 3 different" in complaint) == ([], True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("repeats", [1, 9000])
def test_text_is_decoded_exactly(write, encoding, repeats):
    text = "// Größe: 3 \N{EN DASH} 5 µs\nint a;\n" * repeats
    assert read_text(write("k.hip", text.encode(encoding)), 2**21) == text


@pytest.mark.parametrize("comment", ["\u200b", "中文注释" * 9000, "┌──┬──┐ 🚀", "\x1b[31m{}[]<>" * 99], ids=range(4))
def test_unusual_utf_8_is_decoded_exactly(write, comment):
    for text in (f"// {comment}\nint a;\n", f"//  {comment}\nint a;\n"):
        assert read_text(write("k.hip", text), 2**21) == text
