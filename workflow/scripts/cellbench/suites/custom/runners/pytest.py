"""A test that uses the `benchmark` fixture or mark, under real pytest and its plugins."""

import importlib.util
import os
import tempfile
import unittest
from collections.abc import Callable, Iterator

import pytest

from cellbench.core.spec import Json
from cellbench.suites.custom.runners import fixtures
from cellbench.suites.custom.runners.step import Benchmark, Measure, Skipped
from cellbench.worker.channel import CellFailed, describe_error

# Those would leave the tests out, or write to the project's own record of its speed.
_OPTIONS_OFF = ("skip", "only", "disable", "save", "autosave", "json", "histogram", "compare")
_collected: list["_Session"] = []  # in a parent and its forks


def discover(assignment: Json) -> list[Json]:
    _run_pytest(session := _Session(lambda: None), assignment["files"])
    return session.found


def collect(assignment: Json, serve: Callable[[], None]) -> None:
    _collected.append(session := _Session(serve))
    _run_pytest(session, assignment["collected"])


def run(assignment: Json, imports_done: Callable[[], None], measure: Measure) -> None:
    def run_test() -> None:
        _collected[0].run_test(assignment["id"], imports_done, measure)

    if _collected:
        run_test()
    else:
        collect({"collected": [assignment["file"]]}, run_test)
    if fault := _collected[0].fault:
        raise fault
    if not _collected[0].has_measured:
        raise CellFailed(f"{assignment['id']} was not found, or never called its benchmark fixture")


def _run_pytest(session: "_Session", files: list[str]) -> None:
    """With the project's own options, but for those that would skip, spread or slow a test."""
    options = ["-q", "-s", "-m", "", "-o", f"cache_dir={tempfile.mkdtemp()}"]
    plugins = {"xdist": "-n0", "pytest_cov": "--no-cov"}
    options += [flag for name, flag in plugins.items() if importlib.util.find_spec(name)]
    status = pytest.main([*options, "--continue-on-collection-errors", *files], [session])
    if status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERNAL_ERROR):
        raise CellFailed(f"pytest does not start: {session.complaint or 'the log says why'}")


class _Session:
    def __init__(self, after_collection: Callable[[], None]) -> None:
        self._after_collection = after_collection
        self._items: dict[str, pytest.Item] = {}
        self._uncollected: dict[str, Exception] = {}
        self.found: list[Json] = []
        self.fault: Exception | None = None
        self.has_measured = False
        self.complaint = ""

    def run_test(self, name: str, imports_done: Callable[[], None], measure: Measure) -> None:
        if item := self._items.get(name):
            self._measure_once = measure
            if isinstance(
                getattr(item, "instance", None), unittest.TestCase
            ):  # no hook sees its call
                whole = Benchmark(item.name, item.runtest, pauses_gc=True)
                item.runtest = lambda: self._measure(whole)  # type: ignore[method-assign,assignment]
            imports_done()
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        else:  # a file that cannot be collected costs only its own tests
            own = (why for node, why in self._uncollected.items() if name.startswith(node))
            self.fault = next(own, None)

    def _measure(self, benchmark: Benchmark) -> object:
        if self.has_measured:
            raise CellFailed("it calls its benchmark fixture twice")
        self.has_measured = True
        return self._measure_once(benchmark)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_parse(self) -> Iterator[None]:
        try:
            return (yield)
        except Exception as error:
            lines = str(error).strip().splitlines() or [repr(error)]
            self.complaint = next((one for one in lines if "error: " in one), lines[-1])
            raise

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        vars(config.option).update({f"benchmark_{name}": None for name in _OPTIONS_OFF})
        vars(config.option).update(benchmark_enable=True, benchmark_compare_fail=None)
        self._root = config.rootpath

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        fixtures.take_over(self._measure)
        if codspeed := session.config.pluginmanager.get_plugin("codspeed_plugin"):
            codspeed.is_codspeed_enabled = False  # or it would repeat a marked test itself
        self._after_collection()
        return True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed or report.skipped:
            lines = report.longreprtext.splitlines()
            errors = [line[1:].strip() for line in lines if line[:2] == "E "]
            why = (errors or lines or ["it failed"])[-1]
            if isinstance(report.longrepr, tuple):
                why = f"pytest skips it: {report.longrepr[2].removeprefix('Skipped: ')}"
            file = os.path.relpath(self._root / report.fspath)
            self._uncollected[file] = CellFailed(why) if report.failed else Skipped(why)
            key = "error" if report.failed else "not_run"
            self.found.append({"id": file, "file": file, key: why})

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if _has_fixture(item) or any(map(item.get_closest_marker, fixtures.NAMES)):
                file = os.path.relpath(item.path)
                self._items[name := f"{file}::{item.nodeid.partition('::')[2]}"] = item
                self.found.append({"id": name, "file": file})

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """A test with the mark and no fixture is timed whole, as pytest-codspeed does."""
        if _has_fixture(pyfuncitem):
            return None
        keywords = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
        self._measure(Benchmark(pyfuncitem.name, pyfuncitem.obj, (), keywords, pauses_gc=True))
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: "pytest.CallInfo[None]") -> Iterator[None]:
        report: pytest.TestReport = yield  # type: ignore[assignment]
        if call.excinfo and not self.fault:
            error = call.excinfo.value
            own = error if isinstance(error, CellFailed) else CellFailed(describe_error(error))
            if isinstance(error, pytest.FixtureLookupError) and error.argname in fixtures.NAMES:
                own = CellFailed("its fixture is missing: install pytest-benchmark or -codspeed")
            why = f"it is expected to fail: {own}" if hasattr(report, "wasxfail") else error
            self.fault = Skipped(f"pytest skips it: {why}") if report.skipped else own
        return report  # type: ignore[return-value]


def _has_fixture(item: pytest.Item) -> bool:
    return any(name in getattr(item, "fixturenames", ()) for name in fixtures.NAMES)
