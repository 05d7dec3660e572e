"""What an operator can say when all of its battery, or all of its reference, would take too long."""

import pytest
from hipdriver.core.trial import Reference

PLUGIN = """
import hipdriver
from hipdriver.core.trial import Reference, Trial
from hipdriver.refs.accuracy import Expected


class Copy(hipdriver.Operator, name="copy"):
    rows, cols = hipdriver.size(100), hipdriver.size(4)
    types = ("f32",)
    kept_small = {"rows": 3}

    def make_trial(self, inputs, contract, data=""):
        blocks = [(slice(row, row + 1),) for row in range(self.rows)]
        return Trial(inputs, {"y": Reference(lambda block: Expected(inputs["x"][block]), blocks)})

    def judged_share(self):
        return 0.1
"""
KERNEL = """
// op: copy
// grid: rows
// block: 1
__global__ void copy(const float* x, float* y, int cols) {
    for (int at = blockIdx.x * cols; at < (blockIdx.x + 1) * cols; ++at) y[at] = blockIdx.x == WRONG_ROW ? 0 : x[at];
}
"""


@pytest.fixture
def files(write):
    return ["--plugin", write("costly.py", PLUGIN)], write("copy.hip", KERNEL)


@pytest.mark.parametrize(("row", "strict", "code"), [(0, "", 1), (99, "", 1), (1, "", 0), (1, "--strict", 1)])
def test_a_sample_has_the_ends_and_says_that_it_is_one(cli, files, row, strict, code):
    plugin, kernel = files
    outcome = cli(plugin, f"copy --device cpu -t 0 --header 'define: WRONG_ROW = {row}' --kernel", kernel, strict)
    assert outcome.code == code, outcome
    assert ("judges about 10.00% of it" in " ".join(outcome.out.split())) == (not strict)


@pytest.mark.parametrize("turns", [1, 2, 4, 16])
def test_successive_data_sets_reach_every_block(turns):
    blocks = [(slice(row, row + 1),) for row in range(1000)]
    samples = [Reference(None, blocks, 1 / turns, turn).judged_blocks() for turn in range(turns)]
    assert {rows.start for sample in samples for (rows,) in sample} == set(range(1000))
    assert all(abs(len(sample) - 1000 / turns) < 6 for sample in samples)


def test_a_size_that_is_kept_small_is_large_only_alone(cli, files):
    plugin, kernel = files
    listed = cli(plugin, "check --dry-run --device cpu --format jsonl --header 'define: WRONG_ROW = 0'", kernel)
    problems = [record["problem"] for record in listed.records]
    assert max(each["rows"] for each in problems) > 1000
    assert max(each["rows"] for each in problems if each["cols"] > 32) <= 5
