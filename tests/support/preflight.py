"""A preflight in this process, so that a backend can be changed for one row alone."""

import sys
import threading
from unittest.mock import Mock

import pytest

from cellbench.suites.augment.preflight import process


def steps_in_this_process(changed_row, change):
    """`change` is given a MonkeyPatch, which holds while that row is tried."""
    one_row = threading.Lock()  # real rows have a process each, and share no patch

    def run_steps(name, program, assignment, steps):
        reporter = Mock()
        with one_row, pytest.MonkeyPatch.context() as patcher:
            patcher.setattr(sys, "path", list(sys.path))
            if change and name == changed_row:
                change(patcher)
            process.main({**assignment, "steps": steps}, reporter)
        return [call.args[0] for call in reporter.step_done.call_args_list]

    return run_steps
