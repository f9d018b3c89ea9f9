"""The gate job: one verdict on all the cells of the request, and the page that shows it."""

from dataclasses import replace

from cellbench.analysis.checks import gate_checks
from cellbench.analysis.results import load_family
from cellbench.core.mirror import pull, push
from cellbench.core.studies import STUDY_REASON
from cellbench.core.verdict import OUTCOMES, PASS, Check, Verdict
from cellbench.jobs.publish import publish
from cellbench.jobs.request import Request
from cellbench.report.verdict import describe_verdict, write_verdict


def gate(request: Request) -> None:
    matrix, checks = request.matrix, []
    pull(matrix.store)
    asked = {*request.cells, *request.stored_followers()}
    for family in dict.fromkeys([*matrix.involved_families, *request.by_family()]):
        cells = {cell for cell in request.cells if cell.family == family.name and not cell.is_pair}
        results = load_family(matrix.store, family.name, only=asked)
        checks += gate_checks(results, cells) + results.comparisons
        if family in matrix.families:
            checks += family.judge([record for record in results.records if record.cell in cells])
    checks += matrix.pairing.unpaired
    if matrix.config.shared.accept == "valid":
        checks = list(map(_unconfirmed_if_diagnostic, checks))
    verdict = Verdict(checks, fingerprint=matrix.store.fingerprint())
    write_verdict(verdict, matrix.store.verdict_path)
    push(matrix.store)
    history = matrix.config.shared.history
    publish(
        matrix.store,
        matrix.model_rates,
        tables=False,
        page=True,
        tells_pairs=False,
        history=history,
    )
    print("", describe_verdict(verdict), f"Verdict: {matrix.store.verdict_path}", sep="\n")
    verdict.raise_unless_passed()


def _unconfirmed_if_diagnostic(check: Check) -> Check:
    if check.reasons and STUDY_REASON not in check.reasons and OUTCOMES[check.outcome] == PASS:
        detail = f"{check.detail}; but accept is valid, and its cells are diagnostic"
        return replace(check, outcome="unconfirmed", detail=detail)
    return check
