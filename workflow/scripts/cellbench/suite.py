"""All that a suite may import from cellbench. See docs/contributing.md.

Each name is loaded on first use, so that a measuring process needs only the standard library.
"""
# ruff: noqa: F401

import ast
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    # The folder of cellbench's own code, by which a profile's frames are told from the user's.
    from cellbench import PACKAGE_ROOT

    # The rows of a family that may be ranked together.
    from cellbench.analysis.comparison import Comparison

    # What a report is given: `results`, `contests`, and `summary`, a pandas table.
    from cellbench.analysis.family import FamilyAnalysis

    # The geometric mean of the seeds' ratios, and the ends of its 95% interval.
    from cellbench.analysis.intervals import mean_ratio

    # The ranking of one recipe and batch.
    from cellbench.analysis.ranking import Contest

    # A family's `name` and `records`.
    from cellbench.analysis.results import FamilyResults

    # An entry of `implementations`, and the parts of FILE.py:FUNCTION.
    from cellbench.config.implementation import Implementation, split_function

    # The pydantic model of a section of the config, and types for its keys.
    from cellbench.config.settings import (
        Count,
        Fraction,
        Name,
        OneOrMore,
        Seed,
        Settings,
        UserPath,
        ZeroOrMore,
    )

    # The whole config, which a family has as `self.config`.
    from cellbench.config.shared import Config

    # A search for the largest batch.
    from cellbench.core.capacity import Search

    # A measurement's address, and the largest seed.
    from cellbench.core.cell import MAX_SEED, Cell

    # What a cell asks of the meters and of its race.
    from cellbench.core.demands import Demands

    # A user's mistake.
    from cellbench.core.errors import BadInput

    # What a preflight has found for a row.
    from cellbench.core.finding import Finding

    # The seeds that an interval takes.
    from cellbench.core.looks import FEWEST_SEEDS

    # A metric's unit, direction and label; and a number in words.
    from cellbench.core.metrics import Metric, describe_figure, describe_quantity

    # What measures a cell, and the guards that it may run under.
    from cellbench.core.program import DIVERT, REFUSE, Program

    # A stored cell.
    from cellbench.core.record import Record

    # The loop that adds seeds until each question is decided.
    from cellbench.core.settling import Question, settle

    # A JSON object, and the SHA-256 of a value or of a file.
    from cellbench.core.spec import Json, digest, hash_file

    # One line of a verdict, and the name of a cell's benchmark in it.
    from cellbench.core.verdict import Check, benchmark_name

    # The thread variables that the user has set.
    from cellbench.identity.variables import users_threads

    # The best guard that this system has, and why there is no better one.
    from cellbench.measure.guard import best_guard

    # An untimed program, such as an exporter, and what it has made in the cache.
    from cellbench.measure.tools import Made, Tool

    # The cores for a number of threads, the problem if they are too few, and all usable ones.
    from cellbench.meters.cores import choose_cores, lack_of_cores, usable_cores

    # The memory that this process may still take.
    from cellbench.meters.memory import available_mib

    # Further steps. A family takes each by having its methods.
    from cellbench.plan.capabilities import (
        Builds,
        BuildsTogether,
        Concludes,
        Explores,
        Fetches,
        Judges,
        Measure,
        Preflights,
        Searches,
    )

    # The class to subclass, whose methods say what they default to; and its prepared data.
    from cellbench.plan.family import Dataset, Family

    # A short command's shared flags, and its run of the workflow.
    from cellbench.plan.short_way import add_short_options, run_short_way

    # What an entry point names, and the function by which it adds a command.
    from cellbench.plan.suites import AddCommand, Suite

    # A sentence that leads the page, a ranking in words, and a list in words.
    from cellbench.report.answers import Answer, describe_lead, list_some

    # A drawn plot, and each implementation's colour and marker.
    from cellbench.report.drawing import Plot, Styles

    # A suite's part of the page, the tables and the terminal's lines.
    from cellbench.report.part import Report

    # A profile as a file for speedscope.
    from cellbench.report.speedscope import as_speedscope

    # Code that follows an answer, with a button that copies it.
    from cellbench.report.take import Take

    # A plot of one figure against another.
    from cellbench.report.trade_off import Point, draw_trade_off

    # A value's bytes, for a file.
    from cellbench.storage.atomic import encode_json

    # The command that installs extras, and an error with it if a module is absent.
    from cellbench.storage.extras import install_command, need_extra

    # Why a folder cannot be made or written.
    from cellbench.storage.writable import why_unwritable

    # Clocks that code which patches `time` cannot reach.
    from cellbench.worker import clock

    # A measuring process's failure, its messages, and an exception in words.
    from cellbench.worker.channel import (
        CellFailed,
        Channel,
        Reporter,
        describe_error,
        first_sentence,
    )

    # A call in a new Python, to time a start. Then also return `times_a_start: True`.
    from cellbench.worker.fresh_process import in_fresh_process

    # A wait for the arrays of a result, or for all of jax's work.
    from cellbench.worker.jax_wait import wait_for_jax

    # In place of `time_steps`: it times each step singly, for tails.
    from cellbench.worker.latencies import STEPS_FOR_A_TAIL, TailPlan, percentile_ms, time_latencies

    # The folder and the package from which a file is imported.
    from cellbench.worker.package_of import package_of

    # This process's peak memory with its mapped files, or why it is missing.
    from cellbench.worker.resident import peak_resident_mib

    # A profile of a process by py-spy, and its form among a cell's samples.
    from cellbench.worker.sampling import (
        Frame,
        NoProfile,
        Stacks,
        allow_tracing_by,
        find_profiler,
        sample_stacks,
        stacks_from_json,
        stacks_to_json,
    )

    # The warm-up and the timed window of a step, which takes turns in a race.
    from cellbench.worker.step_times import StepPlan, time_steps

    # In a measuring process, the function of FILE.py:FUNCTION.
    from cellbench.worker.user_code import load_function

_HOMES = {
    alias.name: str(node.module)
    for block in ast.parse(Path(__file__).read_bytes()).body
    if isinstance(block, ast.If)
    for node in block.body
    if isinstance(node, ast.ImportFrom)
    for alias in node.names
}
if not TYPE_CHECKING:
    __all__ = [*_HOMES]

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(__import__(_HOMES[name], fromlist=[name]), name)
