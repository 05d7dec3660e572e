"""Where the HIP sources that ship with the driver are."""

from pathlib import Path

from .. import kernels

KERNELS = Path(kernels.__file__).parent
INCLUDES = KERNELS / "include"
