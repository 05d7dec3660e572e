"""A worker's own program: it calls the functions that it is sent, until the driver goes away."""

import contextlib
import ctypes
import os
import pickle
import shutil
import signal
import sys
import threading
import traceback
from importlib import import_module
from multiprocessing.connection import Connection

from ..core.errors import DriverError, NoMemoryError, UnavailableError
from . import status


def _follow_driver(lifeline: int) -> None:
    """The pipe closes however the driver ends. The whole process group goes with it: compilers and the emulator too."""
    os.read(lifeline, 1)
    shutil.rmtree(sys.argv[3], ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _prefer_rocm_libstdcxx() -> None:
    """A ROCm that brings its own libstdc++, as conda's does, cannot load once NumPy has brought in an older one."""
    if root := os.environ.get("ROCM_PATH") or os.environ.get("ROCM_HOME"):
        with contextlib.suppress(OSError):
            ctypes.CDLL(os.path.join(root, "lib", "libstdc++.so.6"))


def main() -> None:
    _prefer_rocm_libstdcxx()
    connection = Connection(int(sys.argv[1]))
    watcher = threading.Thread(target=_follow_driver, args=(int(sys.argv[2]),))
    watcher.start()
    try:
        import_module(".execute", __package__)  # Now, while the driver is still busy with its own start.
        while True:
            message = connection.recv_bytes()
            status.connect(connection.send)
            try:
                function, argument = pickle.loads(message)  # This may run a plugin's code.
                reply = function(argument)
            except DriverError as error:
                reply = error
            except MemoryError:
                reply = NoMemoryError("the host ran out of memory")
            except Exception as error:
                is_system = isinstance(error, OSError) and error.strerror
                reply = UnavailableError(str(error)) if is_system else DriverError(traceback.format_exc())
            connection.send(reply)
    except (EOFError, OSError):
        watcher.join()
    except BaseException:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    main()
