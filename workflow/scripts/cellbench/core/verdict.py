"""A verdict: the one form in which gates, baselines and comparisons are judged."""

from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime

from cellbench.core.cell import Cell
from cellbench.core.errors import GateFailed, Unconfirmed
from cellbench.core.spec import Json

PASS, FAIL, UNCONFIRMED = "pass", "fail", "unconfirmed"
# What each outcome of a check means for the verdict. None: it is reported, and decides nothing.
OUTCOMES = {
    "regression": FAIL,
    "failed": FAIL,
    "unconfirmed": UNCONFIRMED,
    "accepted": PASS,
    "improvement": PASS,
    "same": PASS,
    "passed": PASS,
    "new": PASS,
    "removed": None,
    "not assessed": None,
    "not run": None,
    "note": None,
}
COMMITS, CULPRIT, OWN_BENCHMARK = "commits", "culprit", "own_benchmark"  # names of notes
GATE_OUTCOMES = {False: "failed", None: "not assessed", True: "passed"}  # worst first


def benchmark_name(cell: Cell) -> str:
    return f"{cell.family}/{cell.implementation}/{cell.recipe}/batch{cell.batch}"


@dataclass(frozen=True)
class Check:
    benchmark: str
    name: str  # a gate or a metric
    outcome: str
    detail: str
    reasons: list[str] = field(default_factory=list)  # why its cells are diagnostic
    figures: Json = field(default_factory=dict)
    suspects: list[Json] = field(default_factory=list)  # of a regression: the functions that grew
    title: str = ""  # of a pair's benchmark: the name that its author gave it


def accepted(check: Check) -> Check:
    """Of a benchmark that may be slower. One that fails, or gives another value, still counts."""
    is_open = check.outcome == "unconfirmed" and "ratio" in check.figures
    return replace(check, outcome="accepted") if is_open or check.outcome == "regression" else check


@dataclass(frozen=True)
class Verdict:
    checks: list[Check]
    time: str = field(
        default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"), compare=False
    )
    fingerprint: str = ""  # of the results folder that it judged

    @property
    def result(self) -> str:
        """A verdict in which nothing was assessed is no pass."""
        meanings = {OUTCOMES[check.outcome] for check in self.checks}
        return next((one for one in (FAIL, UNCONFIRMED, PASS) if one in meanings), UNCONFIRMED)

    @property
    def worst_first(self) -> list[Check]:
        return sorted(self.checks, key=lambda check: list(OUTCOMES).index(check.outcome))

    @property
    def is_diagnostic(self) -> bool:
        return any(check.reasons for check in self.checks)

    def to_json(self) -> Json:
        status = "diagnostic" if self.is_diagnostic else "valid"
        content = {"format": 1, "verdict": self.result, "status": status, **asdict(self)}
        for check in content["checks"]:
            for key in ("suspects", "title"):
                if not check[key]:
                    del check[key]
        return content

    def raise_unless_passed(self) -> None:
        if self.result == FAIL:
            raise GateFailed("the verdict is: fail.")
        if self.result == UNCONFIRMED:
            raise Unconfirmed("the verdict is: unconfirmed, which is no pass.")
