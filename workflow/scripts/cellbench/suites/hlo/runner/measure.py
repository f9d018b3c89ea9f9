"""The measuring process of an XLA program on one host."""

from cellbench.core.spec import Json
from cellbench.suites.hlo.runner.stages import WARMUP_RUNS, Stages, explaining_faults
from cellbench.worker.channel import Reporter
from cellbench.worker.step_times import StepPlan, time_steps


def main(assignment: Json, reporter: Reporter) -> Json:
    with explaining_faults(assignment["file"]):
        stages = Stages(assignment)
        reporter.imports_done()
        execution = stages.compile()
        repeats, seconds = assignment["num_repeats"], assignment["shortest_seconds"]
        plan = StepPlan(WARMUP_RUNS, repeats, 0, seconds, is_stateless=True)
        times = time_steps(execution.run, plan, reporter, execution.make_ready)
        findings = stages.findings(execution)
    findings["metrics"] = times.metrics() | findings["metrics"]
    return {**findings, "samples": {**times.samples(), **findings["samples"]}}
