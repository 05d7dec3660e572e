"""The emulator varies the order of blocks, and interleaves them at atomics, on both routes."""

import shlex

import pytest
from hipdriver.core.observation import Cause, KernelFailure
from hipdriver.ops.reduce import Reduce
from support import TESTS, edited
from test_emulator import Kernel

SUMS = TESTS / "faults" / "order" / "sums.hip"
RIGHT = ("atomic", "swaps", "lock", "last ticket", "look back", "chain by ticket", "chain at barrier", "chain by load")
WRONG = ("split update", "split update in a block", "first block clears", "last block collects", "ticket before sum")
DATA = ("integers", "wide", "positive", "random")
each_route = pytest.mark.parametrize("arch", [None, "sm_80"], ids=["source", "ptx"])


def problem(way, length=64 * 21 + 5):
    """The kernel takes its way from the number of rows."""
    return Reduce(outer=1 + (*RIGHT, *WRONG).index(way), length=length)


@each_route
@pytest.mark.parametrize("way", RIGHT)
def test_blocks_may_wait_for_earlier_ones(bench, arch, way):
    for seed in range(2):
        result = bench(SUMS, problem(way), arch=arch, wave=32, data=DATA, seed=seed)
        assert result.verdict == "pass", result.reason


@pytest.mark.parametrize("load", ["*(volatile int*)(flag)", "__atomic_load_n(flag, __ATOMIC_ACQUIRE)", "__ldcg(flag)"])
def test_a_block_may_wait_with_any_kind_of_load(bench, load):
    text = edited(SUMS, "LOAD(flag) atomicAdd(flag, 0)", f"LOAD(flag) {load}")
    assert bench(text, problem("chain by load"), data=DATA).verdict == "pass"


@each_route
@pytest.mark.parametrize("way", WRONG)
def test_a_lost_update_or_trust_in_the_order_is_seen_and_named(bench, arch, way):
    first, second = (bench(SUMS, problem(way), arch=arch, wave=32, data=DATA) for _ in range(2))
    assert (first.verdict, first.cause) == ("wrong", Cause.BLOCK_ORDER)
    assert (first.reason, first.details) == (second.reason, second.details)


@pytest.mark.slow
@pytest.mark.parametrize("way", [*RIGHT, *WRONG])
def test_check_gives_the_verdict_and_the_repro_line_gives_it_again(cli, way):
    outcome = cli(f"check --device cpu --format jsonl --header 'requires: outer == {problem(way).outer}'", SUMS)
    assert outcome.verdicts == ["pass" if way in RIGHT else "wrong"], outcome
    if way in WRONG:
        assert cli(shlex.split(outcome.record["repro"])[1:], "--format jsonl").verdicts == ["wrong"]


def test_a_swap_that_spins_on_a_nan_is_a_hang_long_before_the_time_out():
    loop = """float* sum = (float*)y; *sum = NAN; float seen = *sum, guess;
        do seen = atomicCAS(sum, guess = seen, NAN); while (seen != guess);"""
    with pytest.raises(KernelFailure) as raised:
        Kernel(loop).run(timeout=3600)
    assert raised.value.finding.verdict == "hang"
    assert "looks like a NaN" in raised.value.finding.details[0]
