import compileall
import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import cellbench
from support.fake_nvml import build_fake_nvml
from support.project import Project

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionstart():
    gc.set_threshold(100_000)  # collecting the tests is mostly imports, which leave no garbage
    # Where PYTHONDONTWRITEBYTECODE is set, each of the tests' many jobs would compile it anew.
    compileall.compile_dir(Path(cellbench.__file__).parent, quiet=1)
    # A shell's background job ignores SIGINT, and so would the runs that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    # Those that run the workflow go first, so that no long test is left to run alone at the end.
    items.sort(key=lambda item: "project" not in item.fixturenames)
    gc.freeze()  # or each full collection would search every backend's modules


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Tests run side by side, so each has its own folder, cache and machine lock."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CELLBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CELLBENCH_LOCK", str(tmp_path / "machine.lock"))
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")  # spinning threads would starve the other test
    # Whatever goes wrong, no test finds real credentials or asks a metadata server for some.
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "no credentials"))
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    for name in [name for name in os.environ if name.startswith(("CELLBENCH_SESSION", "OPENNN_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project")


@pytest.fixture
def storage(monkeypatch):
    from support.cloud import storage_emulator

    with storage_emulator() as emulator:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", emulator.address)
        yield emulator


@pytest.fixture(scope="session")
def fake_nvml(tmp_path_factory):
    """Variables under which a child process's pynvml loads the fake library."""
    folder = build_fake_nvml(tmp_path_factory.mktemp("nvml"))
    paths = [str(folder), os.environ.get("LD_LIBRARY_PATH")]
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, paths))}
