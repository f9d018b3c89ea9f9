"""One verdict on all the cells of a request, with the tables and the page that show it."""

from dataclasses import dataclass, field, replace

from cellbench.analysis.checks import gate_checks
from cellbench.analysis.family import FamilyAnalysis
from cellbench.analysis.history import add_to_history
from cellbench.analysis.results import load_family
from cellbench.core.cell import Cell
from cellbench.core.record import ASIDE_REASON, Record
from cellbench.core.secrets import mask
from cellbench.core.verdict import OUTCOMES, PASS, Check, Verdict
from cellbench.jobs.publish import publish_page, publish_tables, to_show
from cellbench.jobs.step import step
from cellbench.plan.capabilities import Concludes, Judges
from cellbench.plan.request import Request
from cellbench.plan.run_folder import RunFolder
from cellbench.report.verdict import describe_verdict, write_verdict
from cellbench.storage.lock import machine_lock
from cellbench.storage.mirror import push
from cellbench.storage.store import Store


@dataclass(frozen=True)
class _ReadOnce(Store):
    records: dict[Cell, Record] = field(default_factory=dict, compare=False)

    def read(self, cell: Cell) -> Record:
        if cell not in self.records:
            self.records[cell] = super().read(cell)
        return self.records[cell]


def gate(run: RunFolder) -> None:
    with step(run, "gate") as (asked, request), machine_lock(exclusive=False):
        store = _ReadOnce(request.matrix.store.root, request.matrix.store.address)
        analyses = publish_tables(store, request.matrix.views) if request.cells else []
        checks = _checks(request, store, {one.results.name: one for one in analyses})
        checks = [replace(check, detail=mask(check.detail)) for check in checks]
        verdict = Verdict(checks, fingerprint=store.fingerprint())
        write_verdict(verdict, store.verdict_path)
        push(store)
        history, label = asked.config.shared.history, asked.config.shared.history_label
        if (
            history
            and label
            and (measured := [one.results for one in analyses if one.results.latest])
        ):
            print(add_to_history(history, measured, label))
        if analyses:
            publish_page(to_show(analyses, request.matrix), store, history, with_pairs=False)
        print("", describe_verdict(verdict), f"Verdict: {store.verdict_path}", sep="\n")
        verdict.raise_unless_passed()


def _checks(request: Request, store: Store, analysed: dict[str, FamilyAnalysis]) -> list[Check]:
    matrix, checks = request.matrix, []
    asked = {*request.cells, *request.stored_followers()}
    for family in dict.fromkeys([*matrix.involved_families, *request.by_family()]):
        if family.name in matrix.broken:
            continue
        cells = {cell for cell in request.cells if cell.family == family.name and not cell.is_pair}
        results = analysis.results if (analysis := analysed.get(family.name)) else None
        if not results or not asked.issuperset(results.standings):  # others must not sway a gate
            results = load_family(store, family.name, only=asked)
        checks += gate_checks(results, cells) + results.comparisons
        if family in matrix.families and isinstance(family, Judges):
            with request.containing(family):
                checks += family.judge([one for one in results.records if one.cell in cells])
        if family in matrix.families and analysis and isinstance(family, Concludes):
            with request.containing(family):
                checks += family.conclude(analysis)
    checks += [*matrix.pairing.unpaired, *matrix.pairing.remarks()]
    checks += [Check(name, "suite", "unconfirmed", why) for name, why in matrix.broken.items()]
    is_strict = matrix.config.shared.accept == "valid"
    return list(map(_unconfirmed_if_diagnostic, checks)) if is_strict else checks


def _unconfirmed_if_diagnostic(check: Check) -> Check:
    if check.reasons and ASIDE_REASON not in check.reasons and OUTCOMES[check.outcome] == PASS:
        detail = f"{check.detail}; but accept is valid, and its cells are diagnostic"
        return replace(check, outcome="unconfirmed", detail=detail)
    return check
