"""Exit codes, and the failures that end in one message instead of a traceback."""

import difflib
from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    """Where several apply, the lowest that is not zero wins."""

    OK = 0
    WRONG = 1
    BAD_INPUT = 2
    COULD_NOT_RUN = 3
    SLOWER = 4
    BUG = 70
    INTERRUPTED = 130

    @staticmethod
    def combine(codes: Iterable["Exit"]) -> "Exit":
        return min((code for code in codes if code), default=Exit.OK)

    @property
    def meaning(self) -> str:
        return {
            Exit.OK: "nothing failed",
            Exit.WRONG: "a kernel is wrong",
            Exit.BAD_INPUT: "bad input",
            Exit.COULD_NOT_RUN: "something that was asked for could not run",
            Exit.SLOWER: "slower than the baseline",
            Exit.BUG: "a bug in hipdriver",
            Exit.INTERRUPTED: "interrupted",
        }[self]


class DriverError(Exception):
    """Something kept a verdict from being reached. The message says what."""

    exit = Exit.BUG


class InputError(DriverError):
    """A flag, a file or a kernel that cannot be understood."""

    exit = Exit.BAD_INPUT


class CompileError(InputError):
    """The compiler refused the kernel."""


class NotEmulatedError(CompileError):
    """The kernel has code that only a GPU can run. That is no fault of the kernel's."""

    exit = Exit.COULD_NOT_RUN

    @classmethod
    def of(cls, code: str) -> "NotEmulatedError":
        return cls(f"the emulator cannot run {code}")


class PluginError(DriverError):
    """A mistake in a user's Python. Not an InputError, which would only make a battery leave a problem out."""

    exit = Exit.BAD_INPUT


class UnavailableError(DriverError):
    """The machine lacks something: a device, a compiler, memory, or anything to do."""

    exit = Exit.COULD_NOT_RUN


class NoMemoryError(UnavailableError):
    """The problem is too large for the host or the device."""


class UnsupportedError(UnavailableError):
    """This kernel cannot take this problem on this device."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that names the closest choice, to append to a message, or nothing if none is close."""
    close = difflib.get_close_matches(word.lower(), list(choices), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""
