"""A result as plain data. These keys are a promise: later releases add to them, and change none."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from .. import __version__
from ..core.case import Case, Options
from ..core.errors import Exit
from ..core.fields import show_number
from ..core.result import Accuracy, Result, Timing, Verdict

SCHEMA = 1


def record(result: Result) -> dict[str, Any]:
    case, timing = result.case, result.timing
    contract = case.plan.contract if case.plan else None
    fields = {
        "schema": SCHEMA,
        "id": case.id,
        "op": case.problem.op,
        "problem": case.problem.record(),
        "description": str(case.problem),
        "calls": case.calls,
        "kernel": case.kernel_name,
        "kernel_hash": case.kernel_hash,
        "device": case.target.name,
        "device_model": case.target.model,
        "arch": case.target.arch,
        "wave": case.target.wave,
        "version": __version__,
        "compiler": case.target.compiler,
        "driver": case.target.driver,
        "seed": case.options.seed,
        "strict": case.options.strict,
        "options": asked(case.options),
        "assume": sorted(contract.assume) if contract else [],
        "compute": case.problem.compute_type(contract).name if contract else None,
        "verdict": result.verdict.value,
        "exit": int(result.exit),
        "reason": result.reason,
        "details": [*result.details, *result.picture],
        "error_over_bound": result.error_over_bound,
        "rms": result.rms,
        "data": [asdict(row) for row in result.accuracy],
        "cost": asdict(case.problem.cost()),
        "time_us": timing.median_us if timing else None,
        "timing": asdict(timing) | {"gb_per_s": result.gb_per_s, "tflops": result.tflops} if timing else None,
        "reference_seconds": round(result.reference_seconds, 6),
        "workspace_bytes": case.plan.workspace if case.plan else 0,
        "repro": result.repro,
    }
    fields |= {"check": asdict(result.coverage)} if result.coverage else {}
    if values := result.values:
        fields |= {"step": case.step, "shape": list(values.shape)}
        fields |= {} if values.flat is None else {"values": list(map(_strict, values.flat))}
    return fields


def asked(options: Options) -> str:
    """The flags that say how hard a pass was to earn."""
    return " ".join(dataclasses.replace(options, timeout=None).flags())


def restore(saved: Mapping[str, Any], case: Case) -> Result:
    """The result that a record was made from, given its case again."""
    timing = saved["timing"] and {field.name: saved["timing"][field.name] for field in dataclasses.fields(Timing)}
    return Result(
        case,
        Verdict(saved["verdict"]),
        saved["reason"],
        picture=tuple(saved["details"]),  # Lines to show as they are.
        accuracy=tuple(Accuracy(**row) for row in saved["data"]),
        timing=Timing(**timing) if timing else None,
        command=saved["repro"],
        reference_seconds=saved["reference_seconds"],
        error_exit=Exit(saved["exit"]),
        is_resumed=True,
    )


def _strict(value: complex) -> complex | str:
    """JSON has no NaN, no infinity and no complex numbers."""
    return value if not isinstance(value, complex) and math.isfinite(value) else show_number(value)
