"""Reading a function and its header from a Python file, without running the file."""

import contextlib
import random

import pytest
from hipdriver.core.errors import InputError
from hipdriver.core.kernel_file import KernelFile
from hipdriver.source.python import function_in, header_of
from support import TESTS

TEXT = (TESTS / "subjects" / "functions" / "rmsnorm.py").read_text()
SAVED = {
    "a byte order mark": TEXT.encode("utf-8-sig"),
    "Windows line ends": TEXT.replace("\n", "\r\n").encode(),
    "UTF-16": TEXT.encode("utf-16"),
    "cp1252": f"# café\n{TEXT}".encode("cp1252"),
    "tabs": TEXT.replace("    ", "\t").encode(),
    "a page break": f"\f\n{TEXT}".encode(),
    "a decorator": TEXT.replace("def rmsnorm(", "@torch.no_grad()\ndef rmsnorm(").encode(),
}
DAMAGE = (b"", b"\0", b"\n", b"#", b"(" * 300, b"*", b"**k", b"/,", b"\\\n", b"\xff", b"async ", b"\n# bind: =\n")


def read(path):
    function = function_in(KernelFile(path))
    lines = {key: line.value for key, line in header_of(function, ()).single.items()}
    return function.name, [each.name for each in function.parameters], lines


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(write, way):
    assert read(write("f.py", SAVED[way])) == ("rmsnorm", ["x", "weight", "eps"], {"op": "rmsnorm"})


def test_a_damaged_file_is_read_or_is_bad_input(write):
    rng = random.Random(0)
    survivors = []
    for turn in range(300):
        data = bytearray(TEXT.encode())
        at = rng.randrange(len(data))
        data[at : at + rng.randint(0, 6)] = rng.choice(DAMAGE)
        with contextlib.suppress(InputError):
            survivors.append(read(write(f"f{turn}.py", bytes(data))))
    assert 30 < len(survivors) < 270
