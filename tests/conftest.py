import functools
import os

import pytest
from hipdriver.commands import main
from hipdriver.core import registry
from hipdriver.core.errors import UnavailableError
from hipdriver.engine.plan.targets import DeviceChoice
from hipdriver.engine.pool.runner import Runner
from hipdriver.ops import OPERATORS
from hipdriver.plugins.loading import Loader
from support import Bench, Outcome, words

try:
    from hypothesis import HealthCheck, settings
except ImportError:  # The tests that need a GPU do without it.
    collect_ignore = ["test_properties.py"]
else:
    common = {"deadline": 5000, "database": None, "suppress_health_check": list(HealthCheck)}
    settings.register_profile("seeded", derandomize=True, max_examples=150, **common)
    settings.register_profile("fuzz", max_examples=10_000, **common)
    settings.load_profile("seeded")


@functools.cache
def has_gpu():
    with Runner() as runner:
        try:
            return bool(DeviceChoice("gpu").find_all(runner))
        except UnavailableError:
            return False


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("there is no GPU")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """One for the whole run, which pytest-xdist's processes share."""
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    os.environ |= {"XDG_CACHE_HOME": str(cache), "TRITON_CACHE_DIR": str(cache / "triton")}


@pytest.fixture(autouse=True)
def own_operators(monkeypatch):
    monkeypatch.setattr(registry, "user_defined", dict(registry.user_defined))
    monkeypatch.setattr(OPERATORS, "_loader", Loader())


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs a command line in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(*parts):
        capfd.readouterr()
        code = main.run(words(parts))
        return Outcome(code, *capfd.readouterr())

    return run


@pytest.fixture
def no_diagnosis(monkeypatch):
    """A failure is not shrunk and gets no advice, which would take most of a test's time."""
    for module in ("sweep", "search.form_check"):
        monkeypatch.setattr(f"hipdriver.engine.{module}.diagnose", lambda pool, failure, command, **options: failure)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture(scope="session")
def warm_runner(own_cache):
    with Runner(jobs=1) as runner:
        yield runner


@pytest.fixture
def bench(warm_runner, tmp_path):
    return Bench(warm_runner, tmp_path)
