"""Whether an NVIDIA GPU's clocks are held down. This only reads, and changes no setting."""

from cuda.bindings import nvml

# The nvmlClocksEventReason bits of nvml.h. The bindings' names for them differ between releases.
_REASONS = {
    "the power limit": 0x4,
    "the hardware": 0x8,
    "heat": 0x20 | 0x40,
    "a power brake": 0x80,
}


def throttled_by(bus_id: str) -> str:
    """Returns what slows the GPU at this PCI address, or an empty string if nothing does or NVML cannot tell."""
    try:
        nvml.init_v2()
        active = nvml.device_get_current_clocks_event_reasons(nvml.device_get_handle_by_pci_bus_id_v2(bus_id))
    except (RuntimeError, nvml.NvmlError):  # Containers often have the driver without NVML, or deny its queries.
        return ""
    return " and ".join(reason for reason, bits in _REASONS.items() if active & bits)
