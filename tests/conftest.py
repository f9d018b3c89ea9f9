import compileall
import gc
import os
import re
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import cellbench
from support.fake_nvml import build_fake_nvml
from support.guard import sitecustomize as guard
from support.project import Project

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

TESTS = Path(__file__).parent
HEAVY_FOLDERS = [TESTS / name for name in ("workflow", "gpu", "manual")]


def pytest_addoption(parser):
    parser.addoption(
        "--without",
        action="append",
        default=[],
        metavar="MARKER",
        help="leave out these tests too, where -m would replace the default selection",
    )


def is_fast(config):
    return "heavy" in config.getoption("without")


def pytest_configure(config):
    if left_out := config.getoption("without"):
        terms = [f"({config.option.markexpr})"] if config.option.markexpr else []
        config.option.markexpr = " and ".join([*terms, *(f"not {name}" for name in left_out)])
    if is_fast(config):
        sys.meta_path.insert(0, guard.Guard)


def pytest_ignore_collect(collection_path, config):
    """A file that is heavy as a whole is not even imported."""
    if not is_fast(config):
        return None
    is_marked = collection_path.suffix == ".py" and re.search(
        rb"(?m)^pytestmark = .*\bheavy\b", collection_path.read_bytes()
    )
    return True if is_marked or collection_path in HEAVY_FOLDERS else None


def pytest_itemcollected(item):
    if any(map(item.path.is_relative_to, HEAVY_FOLDERS)):
        item.add_marker("heavy")


def pytest_sessionstart():
    gc.set_threshold(100_000)  # collecting the tests is mostly imports, which leave no garbage
    # Where PYTHONDONTWRITEBYTECODE is set, each of the tests' many jobs would compile it anew.
    compileall.compile_dir(Path(cellbench.__file__).parent, quiet=1)
    # A shell's background job ignores SIGINT, and so would the runs that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    # Those that run the workflow go first, so that no long test is left to run alone at the end.
    items.sort(key=lambda item: not item.path.is_relative_to(TESTS / "workflow"))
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
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name in [name for name in os.environ if name.startswith(("CELLBENCH_SESSION", "OPENNN_"))]:
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def stays_light(request, tmp_path_factory):
    """In `make test-fast`, neither a test nor a process that it starts imports a heavy library."""
    if not is_fast(request.config):
        yield
        return
    log = tmp_path_factory.getbasetemp() / "heavy imports"
    log.write_text("")
    with pytest.MonkeyPatch.context() as patcher:
        patcher.setenv(guard.LOG_VARIABLE, str(log))
        patcher.setenv("PYTHONPATH", str(Path(guard.__file__).parent), prepend=os.pathsep)
        yield
    if imported := sorted({*log.read_text().split()}):
        pytest.fail(f"it imported {' and '.join(imported)}, so mark it heavy", pytrace=False)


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


@pytest.fixture
def locks(tmp_path):
    """The fake NVML keeps a file here for each clock that is locked."""
    (tmp_path / "locks").mkdir()
    return tmp_path / "locks"


@pytest.fixture
def fake_gpu(fake_nvml, locks, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return {**fake_nvml, "FAKE_NVML_LOCKS": str(locks), "FAKE_NVML_PROCESSES": "processes"}
