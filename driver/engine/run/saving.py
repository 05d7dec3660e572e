"""--save: a trial's inputs, outputs and reference as one .npz file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core.buffer import Buffer
from ...core.errors import UnavailableError
from ...core.trial import Reference, Trial
from ...refs.dtypes import Array, is_from_ml_dtypes


def save(path: Path, buffers: Sequence[Buffer], trial: Trial, outputs: Mapping[str, Array]) -> None:
    """NAME is what a buffer held at first. Each output also has NAME_output, NAME_reference and NAME_bound."""
    arrays: dict[str, Any] = dict(trial.inputs)
    arrays |= {f"{name}_output": values for name, values in outputs.items()}
    for buffer in buffers:
        if buffer.name in trial.outputs and buffer.count:
            arrays |= _whole_reference(buffer, trial.outputs[buffer.name])
    for name, values in arrays.items():
        if is_from_ml_dtypes(values):  # NumPy's file format has no bf16 or fp8. Every such value is exact in f32.
            arrays[name] = values.astype(np.float32)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, **arrays)
    except OSError as error:
        raise UnavailableError(f"cannot write {path}: {error.strerror}") from None


def _whole_reference(buffer: Buffer, reference: Reference) -> dict[str, Array]:
    """Returns one output's right values, and their bounds if it is not compared bit for bit."""
    arrays: dict[str, Array] = {}
    for block in reference.blocks:
        expected = reference.expect(block)
        values = arrays.setdefault(f"{buffer.name}_reference", np.empty(buffer.shape, expected.value.dtype))
        values[block] = expected.value
        if expected.bound is not None:
            bounds = arrays.setdefault(f"{buffer.name}_bound", np.empty(buffer.shape))
            bounds[block] = expected.bound
    return arrays
