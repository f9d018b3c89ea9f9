"""The CUDA and NVML path on real hardware. `make test-gpu` runs each file as a part."""

import os
from datetime import datetime
from pathlib import Path

import pytest

from cellbench.core.errors import BadInput
from cellbench.meters.device import select_gpu

LOG = (name := os.environ.get("CELLBENCH_GPU_LOG")) and Path(name).absolute()


@pytest.fixture(autouse=True)
def gpu():
    try:
        return select_gpu("cuda")
    except BadInput as error:
        reason = str(error)
    if LOG:  # whoever asked for these tests must not take skips for a pass
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def pytest_runtest_logreport(report):
    """At once, as a borrowed machine may be gone before the end."""
    if LOG and (report.when == "call" or not report.passed):
        line = f"{datetime.now():%F %T} {report.outcome} {report.nodeid} {report.duration:.0f} s"
        details = [] if report.passed else [report.longreprtext, report.capstderr]
        LOG.parent.mkdir(parents=True, exist_ok=True)
        with LOG.open("a", encoding="utf-8") as log:
            print(line, *filter(None, details), sep="\n", file=log)
