"""The manual's commands run and print what it shows, and it names all that is public.

In what the manual shows, ... stands for any text, and a number with a decimal point for any measurement. Whole numbers
must agree, except for those in VARYING_OUTPUT.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml
from hipdriver.commands.main import cli as program
from hipdriver.source.header import KEYS
from released.observe import parameters_of
from support import EXAMPLES, ROOT, edited, rocm

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = program.list_commands(click.Context(program))
FAILURES = {"WRONG", "FAULT", "RACE", "HANG"}

NUMBER = r"\(?[0-9][0-9.,e%-]*"
VARYING_OUTPUT = [
    r"cases \(.* sanitized\)",  # The size of the battery.
    r"^\S+\.hip +f32 +\d+ ",  # The registers in inspect's table, which depend on the compiler.
    r"^// define: ",  # The winner of a race between timings.
]
"""Lines whose whole numbers may differ from those in the manual."""


def blocks(page, language):
    """Returns the page's fenced blocks in this language."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def matches(shown, printed):
    """Whether a command's output is what the manual shows, however the words are spaced and the lines broken."""
    pattern = ""
    for line in shown.splitlines():
        is_varying = any(re.search(each, line) for each in VARYING_OUTPUT)
        for word in line.split():
            if word == "...":
                pattern += ".*"
            elif word.startswith("---"):
                pattern += "-+ "
            elif re.fullmatch(NUMBER, word) and (is_varying or re.search(r"\.[0-9]", word)):
                pattern += f"{NUMBER} "
            else:
                pattern += re.escape(f"{word} ")
    return bool(re.fullmatch(pattern, "".join(f"{word} " for word in printed.split())))


def test_counts_must_agree_and_measurements_need_not():
    assert matches("6 cases: 6 pass in 4.1 s", "6 cases:  6 pass\nin 12 s")
    assert not matches("6 cases: 6 pass in 4.1 s", "6 cases: 5 pass in 4.1 s")


@pytest.fixture
def run(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    environment = os.environ | {
        "CUDA_VISIBLE_DEVICES": "-1",
        "HIP_VISIBLE_DEVICES": "-1",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }

    def run(command):
        variables = dict(environment)
        if " inspect " in command:
            variables["ROCM_PATH"] = str(rocm())
        return subprocess.run(command, shell=True, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
@pytest.mark.long
def test_commands(run, page):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.MULTILINE):
        done = run(command)
        assert done.returncode == (0 if FAILURES.isdisjoint(shown.split()) else 1), done
        assert matches(shown, done.stdout), done.stdout


def test_the_python_example(run, write):
    write("test_example.py", blocks(ROOT / "docs/ci.md", "python")[0])
    assert "2 passed" in run("python -m pytest test_example.py").stdout


@pytest.mark.long
def test_the_readme_and_the_ci_recipe(run, write):
    """Without the set-up, which is how this test itself came to run, and with the CPU in the place of a GPU."""
    write("kernels/gemm.hip", edited(EXAMPLES / "gemm.hip", "// grid", "// requires: max(m, n, k) <= 4\n// grid"))
    write("shapes.csv", "op,m,n,k\ngemm,2,3,4\n")
    assert run("hipdriver sweep shapes.csv --kernel kernels/ -t 0 --output main.jsonl").returncode == 0
    jobs = yaml.safe_load(blocks(ROOT / "docs/ci.md", "yaml")[0])["jobs"].values()
    recipe = "\n".join(job["steps"][-1]["run"] for job in jobs).replace("--device gpu", "--device cpu")
    first = blocks(PAGES[0], "sh")[0].splitlines()[0].removeprefix("scripts/")
    done = run(f"set -e\n{first}\n{recipe}")
    assert done.returncode == 0, done
    assert "Compared 1 case" in done.stdout


@pytest.mark.parametrize(
    ("page", "language", "example"),
    [
        ("tutorial", "cpp", "transpose.hip"),
        ("custom-operators", "python", "rmsnorm.py"),
        ("custom-operators", "python", "normalize.py"),
        ("pytorch", "python", "rmsnorm_torch.py"),
        ("sweeps", "csv", "shapes.csv"),
    ],
)
def test_a_listing_is_its_file(page, language, example):
    assert (EXAMPLES / example).read_text() in blocks(ROOT / "docs" / f"{page}.md", language)


@pytest.fixture(scope="module")
def named():
    """Every word that the manual sets as code."""
    code = re.findall("`(.*?)`", "".join(page.read_text() for page in PAGES))
    code += [block for page in PAGES for block in blocks(page, "console")]
    return set(re.findall(r"[\w-]+", " ".join(code)))


def test_the_manual_names_every_command_header_key_and_solution(named):
    solutions = [path.stem for command in COMMANDS for path in ROOT.glob(f"kernels/{command}/*.hip")]
    assert "gemm_plain" in solutions
    assert {*COMMANDS, *KEYS, *solutions} - named == set()


def test_the_manual_names_every_key_of_a_record(cli, named):
    record = cli("gemm --dry-run --device cpu --format jsonl").record
    assert set(record) - named == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_names_every_flag(named, command):
    options = [each for each in parameters_of(command) if isinstance(each, click.Option) and not each.hidden]
    assert [each.opts for each in options if named.isdisjoint(each.opts)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, heading in re.findall(r"\]\(([^#)]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not heading or re.search(f"(?im)^#+ {heading.replace('-', '[ -]')}$", target.read_text()), heading
