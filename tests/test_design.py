"""What the design promises and import-linter cannot see."""

import ast

import pytest
from hipdriver.ops import OPERATORS
from support import ROOT

BUILT_IN = {name for name, operator in OPERATORS.items() if not operator.is_user_defined}
MAY_KNOW_OPERATORS = (
    "ops/",
    "sweeps/blas.py",
    "sweeps/hipblaslt.py",
    "sweeps/miopen/",
    "sweeps/rocblas.py",
    "sweeps/yaml_entries.py",
    "output/miopen.py",
    "core/registry.py",  # It reserves the first release's names.
)
SOURCES = [
    path.relative_to(ROOT / "driver").as_posix()
    for path in sorted((ROOT / "driver").rglob("*.py"))
    if not path.relative_to(ROOT / "driver").as_posix().startswith(MAY_KNOW_OPERATORS)
]
EVERYDAY_WORDS = {"abs"}
"""Also a function of the header's expressions."""


def operators_named_in(text):
    """Returns the operators whose module the code imports, or whose name it has as a string."""
    names = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Constant) and node.value in BUILT_IN - EVERYDAY_WORDS:
            names.add(node.value)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                path = [*(node.module or "").split("."), alias.name]
                if path[0] in ("ops", "refs") and path[1] in (*BUILT_IN, "steps"):
                    names.add(path[1])
    return names


def test_no_other_code_knows_a_particular_operator():
    named = {name: operators_named_in((ROOT / "driver" / name).read_text()) for name in SOURCES}
    assert {name: operators for name, operators in named.items() if operators} == {}


@pytest.mark.parametrize("code", ["from ..ops.gemm import Gemm", "from ..refs import gemm", "if op == 'gemm': pass"])
def test_that_would_be_noticed(code):
    assert operators_named_in(code) == {"gemm"}
