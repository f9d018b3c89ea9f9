"""All that a suite may import from cellbench. See docs/suites.md.

Each name is loaded on first use, so that a measuring process needs only the standard library.
"""
# ruff: noqa: F401

import ast
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cellbench import PACKAGE_ROOT
    from cellbench.analysis.comparison import Comparison
    from cellbench.analysis.family import FamilyAnalysis
    from cellbench.analysis.intervals import mean_ratio
    from cellbench.analysis.ranking import Contest
    from cellbench.analysis.results import FamilyResults
    from cellbench.config.implementation import Implementation, split_function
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
    from cellbench.config.shared import Config
    from cellbench.core.capacity import Search
    from cellbench.core.cell import MAX_SEED, Cell
    from cellbench.core.demands import Demands
    from cellbench.core.errors import BadInput
    from cellbench.core.finding import Finding
    from cellbench.core.looks import FEWEST_SEEDS
    from cellbench.core.metrics import Metric, describe_figure, describe_quantity
    from cellbench.core.program import DIVERT, REFUSE, Program
    from cellbench.core.record import Record
    from cellbench.core.settling import Question, settle
    from cellbench.core.spec import Json, digest, hash_file
    from cellbench.core.verdict import Check, benchmark_name
    from cellbench.identity.variables import users_threads
    from cellbench.measure.guard import best_guard
    from cellbench.measure.tools import Made, Tool
    from cellbench.meters.cores import choose_cores, lack_of_cores, usable_cores
    from cellbench.meters.memory import available_mib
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
    from cellbench.plan.family import Dataset, Family
    from cellbench.plan.short_way import add_short_options, run_short_way
    from cellbench.plan.suites import AddCommand, Suite
    from cellbench.report.answers import Answer, describe_lead, list_some
    from cellbench.report.drawing import Plot, Styles
    from cellbench.report.part import Report
    from cellbench.report.speedscope import as_speedscope
    from cellbench.report.take import Take
    from cellbench.report.trade_off import Point, draw_trade_off
    from cellbench.storage.atomic import encode_json
    from cellbench.storage.extras import install_command, need_extra
    from cellbench.storage.writable import why_unwritable
    from cellbench.worker import clock
    from cellbench.worker.channel import (
        CellFailed,
        Channel,
        Reporter,
        describe_error,
        first_sentence,
    )
    from cellbench.worker.fresh_process import in_fresh_process
    from cellbench.worker.jax_wait import wait_for_jax
    from cellbench.worker.latencies import STEPS_FOR_A_TAIL, TailPlan, percentile_ms, time_latencies
    from cellbench.worker.package_of import package_of
    from cellbench.worker.resident import peak_resident_mib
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
    from cellbench.worker.step_times import StepPlan, time_steps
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
