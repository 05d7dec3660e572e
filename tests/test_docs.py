"""The manual's commands run, and print what it shows. There, a number stands for any number, and ... for any text."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hipdriver.commands.operator import make_command
from hipdriver.core.commands import MAIN_OPERATORS, SUMMARIES
from hipdriver.engine.selection import all_solutions
from hipdriver.source.header import KEYS
from support import EXAMPLES, ROOT, TESTS, edited, load, rocm

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FAILURES = ("WRONG", "RACE")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pattern(shown):
    def word(text):
        if re.fullmatch(r"\(?[0-9][0-9.,e%-]*", text):
            return r"\(?[0-9][0-9.,e%-]* "
        return ".*" if text == "..." else "-+ " if text.startswith("---") else re.escape(f"{text} ")

    return "".join(map(word, shown.split()))


@pytest.fixture
def run(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    hidden = dict.fromkeys(("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"), "-1")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(command):
        environment = os.environ | hidden | path | ({"ROCM_PATH": str(rocm())} if " inspect " in command else {})
        return subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_commands(run, page):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.MULTILINE):
        done = run(command)
        assert done.returncode == any(word in FAILURES for word in shown.split()), done
        assert re.fullmatch(pattern(shown), "".join(f"{word} " for word in done.stdout.split())), done.stdout


def test_the_python_example(run, write):
    write("test_example.py", blocks(ROOT / "docs/custom-operators.md", "python")[-1])
    assert "2 passed" in run("python -m pytest test_example.py").stdout


def test_the_readme_and_the_ci_recipe(run, write):
    """Without the set-up, which is how this test itself came to run, and with the CPU in the place of a GPU."""
    write("kernels/gemm.hip", edited(EXAMPLES / "gemm.hip", "// grid", "// requires: max(m, n, k) <= 4\n// grid"))
    write("shapes.csv", "op,m,n,k\ngemm,2,3,4\n")
    assert run("hipdriver sweep shapes.csv --kernel kernels/ -t 0 --output main.jsonl").returncode == 0
    recipe = blocks(ROOT / "docs/sweeps.md", "sh")[0].partition("\n")[2].replace("--device gpu", "--device cpu")
    first = blocks(PAGES[0], "sh")[0].splitlines()[0].removeprefix("scripts/")
    done = run(f"set -e\n{first}\n{recipe}")
    assert (done.returncode, "Compared 1 case" in done.stdout) == (0, True), done


@pytest.mark.parametrize(
    ("page", "language", "example"),
    [
        ("tutorial", "cpp", "transpose.hip"),
        ("custom-operators", "python", "rmsnorm.py"),
        ("sweeps", "csv", "shapes.csv"),
    ],
)
def test_a_listing_is_its_file(page, language, example):
    assert blocks(ROOT / "docs" / f"{page}.md", language)[0] == (EXAMPLES / example).read_text()


def test_all_that_is_public_is_in_the_manual():
    named = set(re.findall(r"[\w-]+", " ".join(re.findall("`(.*?)`", "".join(page.read_text() for page in PAGES)))))
    flags = [each.opts for each in make_command("gemm", "gemm", None).params if not each.name.startswith("field_")]
    solutions = [name for name, operator in all_solutions().items() if operator.op in MAIN_OPERATORS]
    keys = load(TESTS / "results" / "schema-1.jsonl")[0]
    assert [name for name in (*SUMMARIES, *KEYS, *solutions, *keys) if name not in named] == []
    assert [spellings for spellings in flags if named.isdisjoint(spellings)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, heading in re.findall(r"\]\(([^#)]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not heading or re.search(f"(?im)^#+ {heading.replace('-', '[ -]')}$", target.read_text()), heading
