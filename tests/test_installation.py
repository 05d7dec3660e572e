"""Outside the checkout, nothing that a run needs may be missing."""

import shutil
import subprocess
import sys

import pytest
from support import ROOT, spawn


@pytest.mark.long
def test_a_wheel_built_from_the_sdist_runs_every_operator(tmp_path):
    source = tmp_path / "source"
    site = tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "__pycache__", "*.egg-info"))
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
    (wheel,) = (source / "dist").glob("*.whl")
    shutil.unpack_archive(wheel, site, "zip")
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"hipdriver"}
    shipped = {path.relative_to(site / "hipdriver") for path in site.rglob("*") if site / "hipdriver" in path.parents}
    assert {path.relative_to(source) for path in (source / "kernels").rglob("*")} <= shipped

    table = "op,m,rows,length\ngemm,3,,\ntranspose,,3,\nsoftmax,,,3\ngetitem,,3,\n"
    outcome = spawn(
        "sweep - -t 0 --device cpu --format jsonl",
        input=table,
        cwd=tmp_path,
        env={"PYTHONPATH": site, "PYTHONVERBOSE": 1},
    )
    assert outcome.verdicts == ["pass"] * 5
    assert str(site / "hipdriver" / "engine") in outcome.err
