import shutil

import pytest

from .observe import FILES


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Starts each test in a copy of the files. Paths are part of ids, so they must be spelled as they were then."""
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
