"""What a check keeps of the cases that did not run."""

from dataclasses import replace

from hipdriver.core.case import Case
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.observation import Verdict
from hipdriver.core.options import Options
from hipdriver.core.result import Result
from hipdriver.core.target import cpu_target
from hipdriver.engine.search.battery import Battery
from hipdriver.engine.search.evidence import Evidence
from hipdriver.ops.transpose import Transpose
from hipdriver.subjects.finding import open_subject
from support import CORPUS


def test_reasons_that_differ_only_in_their_numbers_are_one_note():
    subject = open_subject(KernelFile(CORPUS / "transpose_tiled.hip"), Transpose, cpu_target())
    declined = Result(Case.of(Transpose(), subject, Options()), Verdict.UNSUPPORTED)
    evidence = Evidence()
    for reason in ("3 rows are too few", "no such type", "17 rows are too few"):
        assert evidence.accept(replace(declined, reason=reason))
    result = evidence.as_pass([Battery(subject, Transpose(), 0)], Options())
    assert result.not_checked[-2:] == ("some cases: 3 rows are too few", "some cases: no such type")
