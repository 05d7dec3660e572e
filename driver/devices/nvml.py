"""Whether an NVIDIA GPU's clocks are held down. It only reads, and says nothing if the library is missing."""

import ctypes

_REASONS = {0x4: "the power limit", 0x8: "the hardware", 0x20: "heat", 0x40: "heat", 0x80: "a power brake"}


class Clocks:
    def __init__(self, bus_id: bytes) -> None:
        self._handle, self._ask = ctypes.c_void_p(), None
        try:
            nvml = ctypes.CDLL("libnvidia-ml.so.1")
            if not nvml.nvmlInit_v2() and not nvml.nvmlDeviceGetHandleByPciBusId_v2(bus_id, ctypes.byref(self._handle)):
                self._ask = nvml.nvmlDeviceGetCurrentClocksThrottleReasons
        except (OSError, AttributeError):
            pass

    def throttled_by(self) -> str:
        reasons = ctypes.c_ulonglong()
        if self._ask is None or self._ask(self._handle, ctypes.byref(reasons)):
            return ""
        return " and ".join({text: None for bit, text in _REASONS.items() if reasons.value & bit})
