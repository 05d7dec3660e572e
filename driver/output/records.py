"""A result as plain data. These keys are a promise: later releases add to them, and change none."""

from dataclasses import asdict
from typing import Any

from .. import __version__
from ..core.result import Result

SCHEMA = 1


def record(result: Result) -> dict[str, Any]:
    case, timing = result.case, result.timing
    contract = case.plan.contract if case.plan else None
    fields = {
        "schema": SCHEMA,
        "id": case.id,
        "op": case.problem.op,
        "problem": case.problem.record(),
        "kernel": case.kernel_name,
        "kernel_hash": case.kernel_hash,
        "device": case.target.name,
        "device_model": case.target.model,
        "arch": case.target.arch,
        "wave": case.target.wave,
        "version": __version__,
        "seed": case.options.seed,
        "assume": sorted(contract.assume) if contract else [],
        "compute": case.problem.compute_type(contract).name if contract else None,
        "verdict": result.verdict.value,
        "reason": result.reason,
        "details": [*result.details, *result.picture],
        "error_over_bound": result.error_over_bound,
        "rms": result.rms,
        "data": [asdict(row) for row in result.accuracy],
        "time_us": timing.median_us if timing else None,
        "timing": asdict(timing) | {"gb_per_s": result.gb_per_s, "tflops": result.tflops} if timing else None,
        "reference_seconds": round(result.reference_seconds, 6),
        "workspace_bytes": case.plan.workspace if case.plan else 0,
        "repro": result.repro,
    }
    return fields | ({"check": asdict(result.coverage)} if result.coverage else {})
