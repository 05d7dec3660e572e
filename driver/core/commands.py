"""The names of the commands. They are here so that --help need import none of them, and no plugin can take one."""

import re

SUMMARIES = {
    "gemm": "Verify and time a matrix product.",
    "transpose": "Verify and time a change of layout.",
    "softmax": "Verify and time softmax, forward and backward.",
    "getitem": "Verify and time the gradient of indexing.",
    "check": "Try to break a kernel with a battery of shapes and data.",
    "sweep": "Run the problems in CSV files, or in other tools' logs.",
    "chain": "Run operators in a row, and verify each step.",
    "tune": "Find the fastest of a kernel's alternative constants.",
    "inspect": "Show registers, spills and shared memory, with no GPU.",
    "compare": "Compare two result files: newly wrong, slower or faster.",
    "report": "Make one HTML page from result files.",
    "devices": "List what can run here, and say why the rest cannot.",
}
MAIN_OPERATORS = ("gemm", "transpose", "softmax", "getitem")


def split_type_suffix(name: str) -> tuple[str, str | None]:
    """MIOpenDriver gives the type in the name, as in gemmfp16."""
    match = re.fullmatch(rf"({'|'.join(MAIN_OPERATORS)})(fp16|bfp16|fp32|fp64)", name)
    return (match[1], match[2]) if match else (name, None)
