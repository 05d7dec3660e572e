"""Timing's statistics, comparing result files, tuning, and the report."""

import itertools
import json
import re
from html.parser import HTMLParser

import pytest
from hipdriver.core.operator import Cost
from hipdriver.core.result import Timing
from hipdriver.engine.run import timing
from support import CORPUS, TESTS, edited, load


def measure(samples, iterations=None):
    ticks = itertools.count(0, 0.01)
    return timing.measure(iter(samples).__next__, iterations, "cold", lambda: next(ticks))


def test_sampling_stops_when_settled_or_out_of_time():
    steady, noisy = measure([900, *[10] * 99]), measure(itertools.cycle([10, 20]))
    assert (steady.median_us, steady.samples, steady.settled) == (10, 10, True)
    assert (noisy.settled, noisy.spread > 0.2, 40 < noisy.samples < 60) == (False, True, True)
    assert measure([900, 1, 2, 9], 3).median_us == 2


def test_doubts():
    def doubts(cost, throttled="", settled=True):
        return " ".join(timing.doubts(Timing(10, 0.1, 9, settled, "cold", 1, 1000, 50), cost, throttled))

    assert doubts(Cost(10**8, 10**7)) == ""
    assert "did not settle: that takes at least 10, not 9" in doubts(Cost(0, 0), settled=False)
    assert "held down by heat" in doubts(Cost(0, 0), "heat")
    assert "3,000 GB/s is above" in doubts(Cost(0, 3 * 10**7))
    assert "100 TFLOP/s is above" in doubts(Cost(10**9, 0))


def record(time_us=100, spread=0.005, verdict="pass", id="a", model="H100"):
    facts = {"schema": 1, "id": id, "op": "gemm", "kernel": "k", "device": "cuda:0", "device_model": model}
    return (
        json.dumps(facts | {"verdict": verdict, "time_us": time_us, "timing": {"spread": spread, "samples": 20}}) + "\n"
    )


@pytest.mark.parametrize(
    ("new", "flags", "outcome", "code"),
    [
        (record(102), "", "same", 0),
        (record(120), "", "slower", 4),
        (record(120), "--tolerance 30", "same", 0),
        (record(80), "", "faster", 0),
        (record(120, spread=0.3), "", "unclear", 0),
        (record(None, verdict="race"), "", "newly wrong", 1),
        (record(None, verdict="unsupported"), "", "no longer runs", 3),
        (record(200, model="H200"), "", "other device", 0),
        (record(200, model="H200"), "--across-devices", "slower", 4),
    ],
    ids=lambda value: str(value)[:14],
)
def test_compare(cli, write, new, flags, outcome, code):
    write("old.jsonl", (record() + record(id="gone")).encode("utf-16"))
    write("new.jsonl", new)
    done = cli("compare old.jsonl new.jsonl --format jsonl", flags)
    assert (done.code, [each["outcome"] for each in done.records]) == (code, [outcome, "missing"])
    assert ("different devices" in done.err) == ("H200" in new)


@pytest.mark.parametrize(
    ("text", "code", "phrase"),
    [
        ("op,m\ngemm,3\n", 2, "new.jsonl:1: this is not JSON"),
        (record() + "{torn\n" + record(), 2, "new.jsonl:2"),
        (record().replace('"schema": 1', '"schema": 2'), 2, "a later hipdriver"),
        (record(id="other"), 3, "no case in common"),
    ],
    ids=range(4),
)
def test_files_that_cannot_be_compared(cli, write, text, code, phrase):
    outcome = cli("compare", write("old.jsonl", record()), write("new.jsonl", text))
    assert (outcome.code, phrase in outcome.out + outcome.err) == (code, True)


def test_a_baseline_on_a_run(cli, write):
    command = "transpose --rows 90 --cols 90 --device cpu -i 5"
    old = cli(command, "--format jsonl").record
    old["timing"]["spread"] = 0.01
    for time_us, code, word in ((0.001, 4, "slower"), (1e12, 0, "faster")):
        outcome = cli(command, "--baseline", write("old.jsonl", json.dumps(old | {"time_us": time_us})))
        assert (outcome.code, f"Compared 1 case: 1 {word}" in outcome.out) == (code, True)


def test_tune(cli, write, device):
    """The wrong candidate would be the fastest, since it does nothing."""
    text = edited(
        CORPUS / "transpose_flat.hip", "int plane", "static_assert(MODE != 2); if (MODE == 1) return; int plane"
    )
    write(
        "k.hip", text.replace("// block: 256", "// block: 256\n// define: MODE = 0 | 1 | 2 | 3\n// requires: MODE != 3")
    )
    outcome = cli("tune k.hip --rows 50 --cols 60 -i 2 --output r.jsonl --device", device)
    assert [(each["kernel"], each["verdict"]) for each in load("r.jsonl")] == [
        (f"k.hip [MODE = {mode}]", verdict) for mode, verdict in enumerate(["pass", "wrong", "error"])
    ]
    assert (outcome.code, outcome.out.splitlines()[-1]) == (1, "// define: MODE = 0")
    assert "MODE = 3" not in outcome.out
    too_wide = "--header 'define: MODE = 0, WIDE = 256 | 2048; block: WIDE' --dry-run --device cpu"
    assert "[WIDE = 2048] does not apply" in cli("tune k.hip", too_wide).out
    cli("tune", CORPUS / "transpose_flat.hip").says(3, "nothing to tune")


class Page(HTMLParser):
    """The tags of a page, and the text directly inside each."""

    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.texts = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        if data.strip():
            self.texts.append((self.tags[-1], data))


@pytest.mark.filterwarnings("error")
def test_the_report(cli, write, tmp_path):
    pytest.importorskip("matplotlib")
    nasty = "</pre><script>alert(1)</script>$x^$转置"
    records = load(TESTS / "results" / "schema-1.jsonl")
    records += [each | dict.fromkeys(("kernel", "reason", "repro", "description"), nasty) for each in records]
    outcome = cli("report --output page.html", write("r.jsonl", "\n".join(map(json.dumps, records))))
    assert (outcome.code, outcome.err) == (0, "")
    text = (tmp_path / "page.html").read_text()
    assert not re.search(r"<script|src=|href=\"[^#]|url\([^#]", text)

    page = Page(text)
    headings = [words.split()[0] for tag, words in page.texts if tag == "h2"]
    assert headings == ["Failures", "Not", "Where", "Kernels", "Throughput", "Roofline", "Error"]
    assert page.tags.count("svg") == 6
    assert ("pre", nasty) in page.texts
    assert ("pre", next(each["repro"] for each in records if each["verdict"] == "wrong")) in page.texts


def test_the_report_says_where_the_time_goes_and_how_the_peer_does(cli, write, tmp_path):
    pytest.importorskip("matplotlib")
    timed = [("gemm", "a", 10, "mine", 300), ("gemm", "a", 10, "slower", 900), ("gemm", "a", 10, "torch", 150)]
    timed += [("gemm", "b", 1, "mine", 1000), ("gemm", "b", 1, "torch", 8000), ("conv", "c", 2, "torch", 500)]
    keys = ("op", "description", "calls", "kernel", "time_us")
    base = json.loads(record()) | {"cost": {"flops": 0, "bytes": 8}, "not_checked": ["a note"]}
    lines = [json.dumps(base | dict(zip(keys, each, strict=True))) for each in timed]
    assert cli("report", write("r.jsonl", "\n".join(lines))).code == 0

    cells = " ".join(words for tag, words in Page((tmp_path / "report.html").read_text()).texts if tag == "td")
    cells = " ".join(cells.split())
    assert "3 torch a note" in cells
    assert "80.0% 4.000 11 gemm 20.0% 1.000 2 conv 60.0% 3.000 10 a, mine" in cells
    assert "2.00 4.000 9.500 2 gemm 0.50 3.000 1.500 1 a, mine" in cells


@pytest.mark.parametrize(("flops", "unit"), [(10**6, ">operations<"), (10, ">GB/s<")])
def test_any_operator_is_charted_by_the_work_that_it_does(cli, write, tmp_path, flops, unit):
    pytest.importorskip("matplotlib")
    mine = json.loads(record()) | {"op": "mine", "cost": {"flops": flops, "bytes": 1000}}
    assert cli("report", write("r.jsonl", json.dumps(mine))).code == 0
    assert unit in (tmp_path / "report.html").read_text()
