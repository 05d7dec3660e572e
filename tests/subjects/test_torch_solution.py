"""`--solution torch`. PyTorch is also an independent witness of every operator's reference, in each of its forms."""

import pytest
from hipdriver.core.case import Case
from hipdriver.core.options import Options
from hipdriver.engine.plan.targets import DeviceChoice
from hipdriver.engine.search.lineup import smallest_problem
from hipdriver.ops import OPERATORS
from hipdriver.subjects.finding import open_subject, torch_solution
from support import EXAMPLES, need_modules

WITH_KERNELS = [name for name, operator in OPERATORS.items() if torch_solution(operator)]


@pytest.fixture(autouse=True)
def pytorch():
    need_modules("torch")


@pytest.mark.parametrize("op", WITH_KERNELS)
def test_every_form_passes_in_its_first_type(bench, device, op):
    operator = OPERATORS[op]
    subject = open_subject(torch_solution(operator), operator, DeviceChoice(device).find_one(bench.runner)[0])
    forms = subject.forms()
    for form in (form for form in forms if form["dtype"] == forms[0]["dtype"]):
        result = bench.runner.run(Case.of(smallest_problem(subject, form), subject, Options(time=False)))
        assert result.verdict == "pass", (form, result.reason)


def test_it_replays_a_log_beside_our_own(cli):
    outcome = cli(
        "sweep --solution torch --solution best --device cpu --dry-run --format jsonl", EXAMPLES / "training.log"
    )
    ran = [record["kernel"] for record in outcome.records if record["kernel"] != "none"]
    assert 0 < ran.count("torch") == len(ran) / 2


@pytest.mark.parametrize("choice", ["best", "all"])
def test_it_runs_only_by_name(cli, choice):
    outcome = cli(f"softmax --solution {choice} --device cpu --dry-run --format jsonl")
    assert outcome.records
    assert "torch" not in [record["kernel"] for record in outcome.records]


def test_a_logs_time_is_ours_even_where_it_is_the_faster(cli, write):
    log = write("one.log", "MIOpenDriver gemm -m 200 -n 200 -k 200\n")
    outcome = cli("sweep --solution torch --solution gemm_plain --device cpu -i 3", log)
    assert outcome.out.partition("top lines")[2].strip().endswith("gemm_plain"), outcome
