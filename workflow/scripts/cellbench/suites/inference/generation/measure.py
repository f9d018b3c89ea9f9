"""The measuring process. A step is one request: its prompts, and then all its new tokens."""

import itertools
import json
import shlex
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from cellbench.suite import (
    CellFailed,
    Json,
    Reporter,
    StepPlan,
    clock,
    peak_resident_mib,
    percentile_ms,
    time_steps,
)
from cellbench.suites.inference.generation.engines.interface import Engine, engine_class
from cellbench.suites.inference.generation.tools import TEXT_FILE


@dataclass
class Request:
    prompts: list[list[int]]
    computed_tokens: int = 0  # of its prompts
    widths: list[int] = field(default_factory=list)  # how many tokens each step gave
    seconds: list[float] = field(default_factory=list)  # of each step; the first has the prompts


class Client:
    """Cuts the prompts from one text. Each begins with another token, so no prefix can be kept."""

    def __init__(self, engine: Engine, text: list[int], sizes: Json, reporter: Reporter) -> None:
        self._engine, self._text, self._sizes, self._reporter = engine, text, sizes, reporter
        self._starts = sorted({token: at for at, token in enumerate(text)}.values())
        self._order = itertools.count(-1, -1)  # the warm-up's are not the window's
        self.requests: list[Request] = []

    def rewind(self) -> None:
        self._order = itertools.count()

    def make_ready(self) -> None:
        places = itertools.islice(self._order, self._sizes["batch"])
        starts = [self._starts[at % len(self._starts)] for at in places]
        text, length = self._text, self._sizes["prompt_tokens"]
        prompts = [[text[(start + at) % len(text)] for at in range(length)] for start in starts]
        self.requests.append(Request(prompts))

    def step(self) -> None:
        request, times = self.requests[-1], [clock.wall_seconds()]

        def note(tokens: list[int]) -> None:
            times.append(clock.wall_seconds())
            request.widths.append(len(tokens))
            self._reporter.still_working()

        count = self._sizes["new_tokens"]
        request.computed_tokens = self._engine.generate(request.prompts, count, note)
        request.seconds = [after - before for before, after in itertools.pairwise(times)]


def main(assignment: Json, reporter: Reporter) -> Json:
    if error := assignment.get("error"):
        raise CellFailed(error)
    new_engine, batch = engine_class(assignment["module"]), assignment["batch"]
    text = json.loads(Path(assignment["reference"], TEXT_FILE).read_bytes())
    context_tokens = assignment["prompt_tokens"] + assignment["new_tokens"]
    reporter.imports_done()
    reporter.built()  # it returns when this row alone runs
    started = clock.wall_seconds()
    engine = new_engine(**assignment["setup"], batch=batch, context_tokens=context_tokens)
    engine.generate([text[:1]] * batch, 1, lambda _: None)  # mapped weights are read only now
    load_seconds = clock.wall_seconds() - started
    client = Client(engine, text, assignment, reporter)
    limits = assignment["steps"], assignment["warmup_seconds"], assignment["seconds"]
    plan = StepPlan(1, *limits, is_stateless=True, rewind=client.rewind)
    times = time_steps(client.step, plan, reporter, client.make_ready)
    requests = client.requests[-len(times.wall_seconds) * times.steps_per_sample :]
    metrics, samples = summarise(requests, batch)
    metrics |= {"load_time": 1e3 * load_seconds, "resident_memory": peak_resident_mib()}
    metrics |= {"model_size": assignment["size_bytes"] / 1e6, "bits_per_weight": assignment["bits"]}
    gates = {"same_output": assignment["gate"], "token_counts": count_tokens(requests, assignment)}
    setup = assignment["setup"]
    dtype = {"bf16": "bfloat16"}.get(setup["precision"], "float32")
    usage = assignment["usage"].format(
        **setup, quoted=shlex.quote(setup["path"]), batch=batch, dtype=dtype
    )
    return {
        "metrics": times.metrics() | metrics,
        "samples": {**times.samples(), **samples},
        "gates": gates,
        "notes": assignment["notes"],
        "provenance": {
            "counts": "tokens",
            "caveat": assignment["lossy_by"],
            "judged_on": assignment["judged_on"],
            "served": setup["path"],
            "usage": [usage],
        },
    }


def summarise(requests: list[Request], batch: int) -> tuple[Json, Json]:
    """The metrics and the samples. The rate is that after the first token."""
    firsts = [seconds for one in requests for seconds in one.seconds[:1]]
    gaps = [seconds for one in requests for seconds in one.seconds[1:]]
    if not gaps:
        raise CellFailed("it stopped before its second token")
    metrics = {
        "throughput": batch / statistics.fmean(gaps),
        "first_token_time": 1e3 * statistics.median(firsts),
        "token_time": 1e3 * statistics.fmean(gaps),
        "token_time_p95": percentile_ms(gaps, 95),
    }
    count = sum(sum(one.widths) for one in requests)
    return metrics, {"first_token_seconds": firsts, "token_seconds": gaps, "sample_count": count}


def count_tokens(requests: list[Request], sizes: Json) -> Json:
    """The gate on the work of every timed request."""
    batch = sizes["batch"]
    prompt, new = batch * sizes["prompt_tokens"], batch * sizes["new_tokens"]
    for one in requests:
        if one.computed_tokens != prompt:
            detail = f"it computed {one.computed_tokens:,} of a request's {prompt:,} prompt tokens"
            return {"passed": False, "detail": detail}
        if one.widths != [batch] * sizes["new_tokens"]:
            detail = f"it gave {sum(one.widths):,} of {new:,} tokens, in {len(one.widths):,} steps"
            return {"passed": False, "detail": detail}
    detail = f"each request computed {prompt:,} prompt tokens, and gave {new:,} new ones"
    return {"passed": True, "detail": detail}
