"""Where the driver is, and the HIP sources that ship with it."""

from pathlib import Path

from .. import kernels

DRIVER = Path(__file__).parents[1]
KERNELS = Path(kernels.__file__).parent
INCLUDES = KERNELS / "include"
