"""Naming the signal that ended a process."""

import signal

CRASH_SIGNALS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP, signal.SIGABRT}
"""Those that a process brings on itself."""


def signal_name(number: int) -> str:
    """Returns text such as "SIGXCPU". Real-time signals have only a number."""
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
