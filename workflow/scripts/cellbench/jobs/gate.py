"""The gate job: one verdict on all the cells of the request."""

from dataclasses import replace

from cellbench.analysis.checks import gate_checks
from cellbench.analysis.results import load_family
from cellbench.core.verdict import OUTCOMES, PASS, Check, Verdict
from cellbench.jobs.request import Request
from cellbench.report.verdict import describe_verdict, write_verdict


def gate(request: Request) -> None:
    store, checks = request.matrix.store, []
    cells_by_family = request.by_family()
    for family in dict.fromkeys([*request.matrix.families, *cells_by_family]):
        cells = set(cells_by_family.get(family, ()))
        results = load_family(store, family.name, only={*cells, *request.stored_attempts()})
        checks += gate_checks(results, cells)
        checks += family.judge([record for record in results.records if record.cell in cells])
    if request.matrix.config.shared.accept == "valid":
        checks = list(map(_unconfirmed_if_diagnostic, checks))
    verdict = Verdict(checks)
    write_verdict(verdict, store.verdict_path)
    print("", describe_verdict(verdict), f"Verdict: {store.verdict_path}", sep="\n")
    verdict.raise_unless_passed()


def _unconfirmed_if_diagnostic(check: Check) -> Check:
    if check.reasons and OUTCOMES[check.outcome] == PASS:
        detail = f"{check.detail}; but accept is valid, and its cells are diagnostic"
        return replace(check, outcome="unconfirmed", detail=detail)
    return check
