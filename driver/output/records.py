"""A result as plain data. These keys are a promise: later releases add to them, and change none."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypeAlias

from .. import __version__
from ..core.case import Case
from ..core.errors import Exit
from ..core.not_run import NotRun
from ..core.observation import Verdict
from ..core.options import Options
from ..core.parsing import show_number
from ..core.result import Accuracy, Result, Timing
from ..core.target import Target
from ..plugins.files import source_hash

SCHEMA = 1

Record: TypeAlias = dict[str, Any]


def record(result: Result) -> Record:
    """Returns the result as one line of a JSON Lines file holds it."""
    case = result.case
    fields = {
        "schema": SCHEMA,
        "id": case.id,
        "op": case.problem.op,
        "problem": case.problem.record(),
        "description": str(case.problem),
        "calls": case.calls,
        "kernel": case.subject.name,
        "kernel_hash": case.subject.code_hash,
        **_where_and_how(result.target, result.options),
        "assume": [],
        "compute": None,
        "verdict": result.verdict.value,
        "exit": int(result.exit),
        "reason": result.reason,
        "details": [*result.details, *result.picture],
        "error_over_bound": result.error_over_bound,
        "bound_used": result.bound_used,
        "rms": result.rms,
        "data": [asdict(row) for row in result.accuracy],
        "cost": asdict(case.cost),
        "time_us": None,
        "timing": None,
        "reference_seconds": round(result.reference_seconds, 6),
        "workspace_bytes": 0,
        "repro": result.repro,
        "definition_hash": source_hash(type(case.problem)),
    }
    if plan := case.plan:
        fields["assume"] = sorted(plan.contract.assume)
        fields["compute"] = case.problem.compute_type(plan.contract).name
        fields["workspace_bytes"] = plan.workspace
    if result.timing:
        fields["time_us"] = result.timing.median_us
        fields["timing"] = asdict(result.timing) | {"gb_per_s": result.gb_per_s, "tflops": result.tflops}
    left_out = {"not_checked": result.not_checked, "skipped": result.skipped}
    if result.check:
        fields["check"] = asdict(result.check) | left_out
    elif result.not_checked:
        fields |= left_out
    if result.step_output:
        fields["step"] = case.step
        fields["shape"] = list(result.step_output.shape)
        if result.step_output.flat is not None:
            fields["values"] = [_json_number(value) for value in result.step_output.flat]
    return fields


def not_run_record(item: NotRun, target: Target | None, options: Options) -> Record:
    """Returns a skip or an error with every key that a result has, so that one program can read both."""
    return {
        "schema": SCHEMA,
        "id": item.id,
        "op": item.op,
        "problem": dict(item.problem),
        "description": item.description,
        "calls": item.calls,
        "kernel": item.kernel,
        "kernel_hash": "",
        **_where_and_how(target, options),
        "assume": [],
        "compute": None,
        "verdict": item.verdict.value,
        "exit": int(item.exit),
        "reason": item.reason,
        "details": [],
        "error_over_bound": None,
        "bound_used": None,
        "rms": None,
        "data": [],
        "cost": {"flops": 0, "bytes": 0},
        "time_us": None,
        "timing": None,
        "reference_seconds": 0.0,
        "workspace_bytes": 0,
        "repro": item.repro,
        "definition_hash": "",
        "not_run": item.kind.value,
    }


def _where_and_how(target: Target | None, options: Options) -> Record:
    return {
        "device": target.name if target else "none",
        "device_model": target.model if target else "",
        "arch": target.arch if target else "",
        "wave": target.wave if target else 0,
        "version": __version__,
        "compiler": target.compiler if target else "",
        "driver": target.driver if target else "",
        "seed": options.seed,
        "strict": options.strict,
        "options": options_text(options),
    }


def options_text(options: Options) -> str:
    """Returns the flags that decide how hard a pass is to earn."""
    return " ".join(dataclasses.replace(options, timeout=None).flags())


def restore(saved: Mapping[str, Any], case: Case) -> Result:
    """Returns the result that a record was made from, given its case again."""
    timing = None
    if saved["timing"]:
        timing = Timing(**_own_fields(Timing, saved["timing"]))
    return Result(
        case,
        Verdict(saved["verdict"]),
        saved["reason"],
        picture=tuple(saved["details"]),  # A picture's lines are shown as they are, without wrapping.
        accuracy=tuple(Accuracy(**_own_fields(Accuracy, row)) for row in saved["data"]),
        timing=timing,
        not_checked=tuple(saved.get("not_checked", ())),
        skipped=tuple(saved.get("skipped", ())),
        command=saved["repro"],
        reference_seconds=saved["reference_seconds"],
        error_exit=Exit(saved["exit"]),
        is_resumed=True,
    )


def _own_fields(kind: type, saved: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the saved values that the dataclass has fields for. A field added since then keeps its default."""
    return {field.name: saved[field.name] for field in dataclasses.fields(kind) if field.name in saved}


def _json_number(value: complex) -> complex | str:
    """Returns NaN, infinity and complex numbers as text, since JSON has none of them."""
    if isinstance(value, complex) or not math.isfinite(value):
        return show_number(value)
    return value
