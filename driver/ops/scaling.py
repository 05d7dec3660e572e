"""What the operators of the form out = alpha f + beta out have in common."""

from collections.abc import Callable

import numpy as np

from ..core.interface import Declaration
from ..core.probe import Change, setting
from ..core.trial import Contract
from ..data.generators import Shape, converted
from ..refs.dtypes import Array, DType

SCALES = (
    (1, 1),
    (2, 0),
    (-0.5, 2),
    (0.1, 0),
    (-1.3, 0.7),
    (1, -1),
    (0.001, 0.5),
    (2**-7, 0),
    (1e-12, -3e-12),
    (0, 1),
    (0, 0),
    (0, -1.5),
)
"""alpha and beta: exact or not, negative, zero, next to zero, and small enough to bring a huge sum back in range."""
NO_SCALING = (1, 0)

OUTPUT_ASSUMPTIONS = {
    "finite-output": "an output that holds a NaN or an infinity before the launch, as fresh memory may",
    "zero-output": "an output that holds anything but zeros before the launch",
}
"""Each value of `assume`, with what it gives up."""


def set_scales(alpha: complex, beta: complex) -> tuple[Change, ...]:
    """Returns two changes, since a kernel may take only one of them."""
    return setting(alpha=alpha), setting(beta=beta)


def unusual_scales(alpha: complex, beta: complex) -> dict[str, str]:
    """Returns alpha unless it is 1, and beta unless it is 0, as text."""
    scales = {}
    if alpha != 1:
        scales["alpha"] = f"{alpha:g}"
    if beta != 0:
        scales["beta"] = f"{beta:g}"
    return scales


def output_declarations(beta: complex) -> list[Declaration]:
    """Returns the assumptions about the old output. Where beta is not 0, reading it is no oversight."""
    if beta != 0:
        return []
    return [Declaration(f"assume: {name}", gives_up) for name, gives_up in OUTPUT_ASSUMPTIONS.items()]


def old_output(
    shape: Shape, dtype: DType, beta: complex, contract: Contract, make: Callable[[], Array]
) -> Array | None:
    """Returns what an output holds before the launch; or None, for poison, if the kernel has no right to read it."""
    if "zero-output" in contract.assume:
        return np.zeros(shape, dtype.numpy)
    if beta != 0 or "finite-output" in contract.assume:
        return converted(make(), dtype.numpy)
    return None


def simplifications(beta: complex) -> list[dict[str, complex]]:
    """Returns the simpler scales to try when a failure is shrunk."""
    if beta == 0:
        return [{"alpha": 1}]
    return [{"beta": 0}, {"beta": 1}, {"alpha": 1}]
