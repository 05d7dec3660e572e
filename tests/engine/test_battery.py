"""The battery's probes, their prices and the budget that chooses among them. Nothing runs here."""

from collections import Counter

import pytest
from hipdriver.core.case import Case
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.observation import Verdict, Work
from hipdriver.core.options import Options
from hipdriver.core.probe import Group
from hipdriver.core.result import Result
from hipdriver.core.target import cpu_target
from hipdriver.engine.search.battery import Battery
from hipdriver.engine.search.budget import PLAIN_SECONDS, PURPOSE_SECONDS, Budget
from hipdriver.engine.search.costs import CostModel
from hipdriver.engine.search.lineup import smallest_problem
from hipdriver.ops.gemm import Gemm
from hipdriver.subjects.finding import open_subject

KERNEL = "__global__ void k(const float* a, const float* b, float* c, int m, int n, int k) {}"


@pytest.fixture
def battery(write):
    def battery(*header, grid="cdiv(n, 16), cdiv(m, 64)", seed=0):
        file = KernelFile(write("k.hip", f"// op: gemm\n// grid: {grid}\n// block: 64\n{KERNEL}"), header=header)
        subject = open_subject(file, Gemm, cpu_target())
        return Battery(subject, smallest_problem(subject, subject.forms()[0]), seed)

    return battery


def probes(battery, strict=False):
    return list(battery.probes(strict=strict, huge=False))


def chosen(battery, model=None, scale=1):
    budget = Budget(model or CostModel(battery.base), Options(seed=battery.seed))
    return budget, budget.choose([battery], probes(battery), sanitize=False, scale=scale)


def taught(battery, accesses):
    """Returns a model that has seen the base problem, and each size at 67, with `accesses(problem)` for each."""
    model = CostModel(battery.base)
    for problem in (battery.base, *(battery.base.with_scalars(**{name: 67}) for name in "mnk")):
        model.learn(Result(Case.of(problem, battery.subject, Options()), Verdict.PASS, work=Work(accesses(problem), 0)))
    return model


def test_tiles_are_learned_from_the_grid(battery):
    tiles = battery().tiles
    assert (tiles["m"], tiles["n"]) == (64, 16)


def test_every_small_value_of_every_size_is_probed(battery):
    along = [(probe.focus, probe.sizes[probe.focus]) for probe in probes(battery()) if probe.group is Group.SIZES]
    assert sorted(along) == [(name, size) for name in "kmn" for size in range(1, 65)]


def test_a_capped_grid_is_probed_past_its_cap(battery):
    capped = battery(grid="min(cdiv(n, 16), 100), m")
    (probe,) = [probe for probe in probes(capped) if "grid stops growing" in probe.purpose]
    assert 1600 + 2 * 16 < probe.sizes["n"] < 2000


def test_only_strict_goes_past_65535_tiles(battery):
    def tall(strict):
        return {each.focus: each.sizes[each.focus] for each in probes(battery(), strict) if "65,535" in each.purpose}

    assert tall(strict=False) == {}
    assert tall(strict=True) == {"m": 65536 * 64 + 1, "n": 65536 * 16 + 1}


def test_every_case_meets_the_header(battery):
    _, cases = chosen(battery("requires: k % 8 == 0 and m <= 100"))
    assert len(cases) > 100
    assert all(case.problem.k % 8 == 0 and case.problem.m <= 100 for case in cases)
    assert max(Counter((case.problem, repr(case.options.planted)) for case in cases).values()) == 1


def test_a_seed_always_gives_the_same_cases_and_another_seed_others(battery):
    def cases(seed):
        return [(case.problem, case.options) for case in chosen(battery(seed=seed))[1]]

    assert cases(1) == cases(1)
    assert {problem for problem, _ in cases(1)} != {problem for problem, _ in cases(2)}


def test_the_cost_grows_as_it_was_seen_to(battery):
    plain = battery()
    model = taught(plain, lambda problem: 10**7 * problem.k**2)
    short, long = (Case.of(plain.base.with_scalars(k=k), plain.subject, Options()) for k in (100, 1000))
    assert model.trial_seconds(long) / model.trial_seconds(short) == pytest.approx(100, rel=0.01)


def test_a_costly_kernel_stays_within_the_budget_and_the_report_says_what_was_left_out(battery):
    plain = battery()
    model = taught(plain, lambda problem: 10**5 * problem.m * problem.n * problem.k)
    budget, cases = chosen(plain, model)
    seconds = sum(model.trial_seconds(case) * len(case.options.data) for case in cases)
    for_ordinary_sizes = sum(PLAIN_SECONDS.values()) - PLAIN_SECONDS[Group.SPECIAL] - PLAIN_SECONDS[Group.LONGEST]
    assert for_ordinary_sizes / 2 < seconds < sum(PLAIN_SECONDS.values()) + 3 * PURPOSE_SECONDS
    assert "too slow for the time allowed" in budget.notes()[-1]
    assert len(cases) < len(chosen(plain, model, scale=10)[1])


def test_a_case_that_cannot_be_launched_is_noted(battery):
    budget, cases = chosen(battery(grid="n, m"))
    assert max(case.problem.m for case in cases) <= 65535
    assert any("cannot be launched" in note for note in budget.notes())


def test_the_cheapest_cases_come_first(battery):
    plain = battery()
    model = CostModel(plain.base)
    seconds = [model.trial_seconds(case) for case in chosen(plain)[1]]
    assert seconds == sorted(seconds)
