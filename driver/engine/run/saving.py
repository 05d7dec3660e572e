"""--save: a trial's inputs, outputs and reference as one .npz file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core.buffer import Buffer
from ...core.errors import UnavailableError
from ...core.trial import Trial
from ...refs.dtypes import BF16, Array


def save(path: Path, buffers: Sequence[Buffer], trial: Trial, outputs: Mapping[str, Array]) -> str:
    """NAME is what a buffer held at first; NAME_output, NAME_reference and NAME_bound are for each output.

    Returns a line for the report.
    """
    arrays: dict[str, Any] = {**trial.inputs, **{f"{name}_output": values for name, values in outputs.items()}}
    for buffer in buffers:
        reference = trial.outputs.get(buffer.name)
        for block in reference.blocks if reference and buffer.count else ():
            assert reference
            expected = reference.expect(block)
            whole = arrays.setdefault(f"{buffer.name}_reference", np.empty(buffer.shape, expected.value.dtype))
            whole[block] = expected.value
            if expected.bound is not None:
                arrays.setdefault(f"{buffer.name}_bound", np.empty(buffer.shape))[block] = expected.bound
    # NumPy's format has no bf16. Every such value is exact in f32.
    arrays = {
        name: values.astype(np.float32) if values.dtype.name == BF16.storage else values
        for name, values in arrays.items()
    }
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, **arrays)
    except OSError as error:
        raise UnavailableError(f"cannot write {path}: {error.strerror}") from None
    return f"Saved: {path}"
