"""A worker's own program: it calls the functions that it is sent, until the driver goes away."""

import ctypes
import os
import pickle
import resource
import shutil
import signal
import sys
import threading
import traceback
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from ...core.errors import DriverError, NoMemoryError, UnavailableError
from ..run import status


def _follow_driver(lifeline: int, folder: Path) -> None:
    """Waits for the pipe to close, as it does however the driver ends, and then ends the whole process group."""
    os.read(lifeline, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _load_rocm_libstdcxx() -> None:
    """Loads ROCm's own libstdc++, where it has one, as conda's does. ROCm cannot use the older one that NumPy loads."""
    if root := os.environ.get("ROCM_PATH") or os.environ.get("ROCM_HOME"):
        library = Path(root, "lib", "libstdc++.so.6")
        if os.path.isfile(library):
            ctypes.CDLL(str(library))


def _forbid_core_files() -> None:
    """Keeps a kernel's fault from leaving a core file in the user's folder.

    With any other limit, ROCm 7 also aborts on a fault, where it would have returned an error code.
    """
    _, hard_limit = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, hard_limit))
    os.environ["HSA_DISABLE_COREDUMP_ON_EXCEPTION"] = "1"


def _answer(message: bytes) -> object:
    """Makes the call that the message asks for, and returns its result or the error to raise in the driver."""
    try:
        function, argument = pickle.loads(message)  # This may run a plugin's code.
        return function(argument)
    except DriverError as error:
        return error
    except MemoryError:
        return NoMemoryError("the host ran out of memory")
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            return UnavailableError(str(error))
        return DriverError(traceback.format_exc())


def main() -> None:
    """The arguments are the descriptors of the connection and of the lifeline, and the worker's temporary folder."""
    connection = Connection(int(sys.argv[1]))
    folder = Path(sys.argv[3])
    _forbid_core_files()
    _load_rocm_libstdcxx()
    watcher = threading.Thread(target=_follow_driver, args=(int(sys.argv[2]), folder))
    watcher.start()
    try:
        # These bring in NumPy, so they follow ROCm's library. The driver is still busy with its own start.
        from ...devices.gpu import runtime_log

        import_module("..run.execute", __package__)
        runtime_log.follow(folder / "stderr")
        while True:
            message = connection.recv_bytes()
            status.connect(connection.send)
            connection.send(_answer(message))
    except (EOFError, OSError):
        watcher.join()
    except BaseException:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    main()
