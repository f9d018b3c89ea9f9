from dataclasses import replace
from pathlib import Path

from cellbench.analysis.results import load_family
from cellbench.storage.store import Store
from cellbench.suites.models.report.checklist import Scope
from support.records import make_record


def test_an_attempt_of_a_search_can_fail_a_gate_but_leaves_none_unassessed():
    def record(recipe, gates, **provenance):
        made = make_record(family="dense", recipe=recipe, gates=gates)
        spec = replace(made.spec, work={**made.spec.work, "recipe": {}})
        return replace(made, spec=spec, provenance=made.provenance | provenance)

    passed, failed = ({"passed": verdict, "detail": ""} for verdict in (True, False))
    store = Store(Path("results"))
    store.add(record("train-fp32", {"finite": passed, "clocks": passed}))
    store.add(record("capacity-train-fp32", {"finite": failed}, is_attempt=True))
    results = load_family(store, "dense")
    scope = Scope(results, results.records)
    assert scope.gates(None, "clocks", "quality") == "quality"
    assert scope.gates(False, "finite") == "finite"
