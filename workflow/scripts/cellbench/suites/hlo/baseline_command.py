"""`cellbench baseline`."""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cellbench.config.arguments import config_arguments
from cellbench.config.yaml_file import KeyPath
from cellbench.core.errors import BadInput, say
from cellbench.core.metrics import describe_precisely
from cellbench.core.record import Record, like_the_newest
from cellbench.plan.request import load_matrix
from cellbench.storage.mirror import pull
from cellbench.storage.record_file import DamagedRecord
from cellbench.storage.store import Store
from cellbench.suites.hlo import baselines
from cellbench.suites.hlo.benchmark import Benchmark
from cellbench.suites.hlo.family import HloFamily
from cellbench.suites.hlo.judging import is_trial
from cellbench.suites.hlo.limits import Baseline, Limit

Proposed = list[tuple[Benchmark, Limit, Baseline]]


def baseline(options: argparse.Namespace) -> None:
    """Propose XLA baselines from stored runs, and say which benchmarks are steady."""
    matrix, folders = load_matrix(config_arguments(options)), options.results
    families = [family for family in matrix.families if isinstance(family, HloFamily)]
    family = families[0] if families else matrix.family("hlo")
    assert isinstance(family, HloFamily)
    path = family.settings.baseline
    if len(families) > 1 or len(family.implementations) > 1:
        raise BadInput("a baseline is of one implementation and one setup. List only one in hlo.")
    needs_file = not all(family.benchmarks[name].environment for name in family.recipes)
    if options.write and needs_file and path is None:
        raise BadInput("--write needs a file or folder. Add --config 'hlo={baseline: FILE}'.")
    present = baselines.read_baselines(path, may_be_absent=True)
    if not folders:
        pull(matrix.store)
    stores = list(map(Store, dict.fromkeys(f.resolve() for f in folders))) or [matrix.store]
    proposed: Proposed = []
    for config_id, records in _stored_records(stores, family).items():
        proposed += _propose(family.benchmarks[config_id], records, present)
    if not options.write:
        place = "hlo.baseline" if needs_file else family.settings.registry
        print(f"Nothing was changed. Add --write to put these in {place}.")
        return
    _write_registry(family, [one for one in proposed if _is_in_registry(*one[:2])])
    if path:
        _write_files(path, present, [one for one in proposed if not _is_in_registry(*one[:2])])


def _propose(benchmark: Benchmark, records: list[Record], present: baselines.Baselines) -> Proposed:
    from cellbench.suites.hlo.proposal import propose  # late: SciPy is slow to load

    limits = benchmark.limits_with(present.entries.get(benchmark.config_id, {}))
    proposals = [(limit, propose(records, limit)) for limit in limits]
    is_steady = all(proposal.is_steady for _, proposal in proposals)
    mark = " (from diagnostic cells)" if any(record.reasons for record in records) else ""
    print(f"{benchmark.config_id}: {'' if is_steady else 'not '}steady enough for presubmit{mark}")
    found = []
    for limit, proposal in proposals:
        figure = "none"
        if proposal.baseline:
            unit = baselines.unit_of(limit.metric)
            figure = describe_precisely(proposal.baseline.value, unit)
            if limit.baseline:
                figure += f" (was {describe_precisely(limit.baseline.value, unit)})"
            if limit.baseline or not limit.keys:
                found.append((benchmark, limit, proposal.baseline))
            else:
                figure += " (it has no comparison to write this in)"
        print(f"  {limit.name}: {figure}; {proposal.detail}")
    return found


def _is_in_registry(benchmark: Benchmark, limit: Limit) -> bool:
    return limit in benchmark.limits


def _write_registry(family: HloFamily, proposed: Proposed) -> None:
    from cellbench.suites.hlo.registry_edit import update_registry  # late, for its parser

    users = Counter(limit.keys for one in family.benchmarks.values() for limit in one.limits)
    values: dict[KeyPath, float] = {}
    for benchmark, limit, found in proposed:
        if users[limit.keys] == 1:
            values[limit.keys] = found.value
        else:
            say(
                f"Not written: {benchmark.config_id} {limit.name}: other targets or metrics share "
                "its baseline. Give its environment a metric of that name."
            )
    if values and (file := family.settings.registry):
        update_registry(file, values)
        print(f"Wrote {len(values)} baseline(s) to {file}")


def _write_files(path: Path, present: baselines.Baselines, proposed: Proposed) -> None:
    from cellbench.suites.hlo.baseline_edit import Entries, update_file

    changes: dict[Path, Entries] = {}
    for benchmark, limit, found in proposed:
        usual = baselines.baseline_file(path, benchmark.workflow)
        entries = changes.setdefault(present.files.get(benchmark.config_id, usual), {})
        entries.setdefault(benchmark.config_id, {})[limit.metric] = found
    for file, entries in changes.items():
        update_file(file, entries)
        print(f"Wrote the baselines of {len(entries)} benchmark(s) to {file}")


def _stored_records(stores: Sequence[Store], family: HloFamily) -> dict[str, list[Record]]:
    """For each selected benchmark, the cells that have the spec of its newest."""
    wanted = {(family.implementations[0], recipe) for recipe in family.recipes}
    needs_valid = family.config.shared.accept == "valid"
    by_recipe: dict[str, dict[str, Record]] = {recipe: {} for recipe in family.recipes}
    for store in stores:
        if not store.cells(family.name):
            raise BadInput(
                f"{store.root} holds no {family.name} cell. Measure first, or check the path."
            )
        for cell in (cell for cell in store.cells(family.name) if cell.row in wanted):
            try:
                record = store.read(cell)
            except DamagedRecord as error:
                raise BadInput(
                    f"{store.path(cell)}: {error}. Set it aside with cellbench retire."
                ) from None
            if is_trial(record):
                say(f"{cell} is left out, as its hosts shared one machine.")
            elif not (needs_valid and record.reasons):
                by_recipe[cell.recipe][record.provenance["time"]] = record  # a copy counts once
    found = {}
    for recipe, by_time in by_recipe.items():
        if by_time:
            found[recipe] = like_the_newest(by_time.values())
            if left_out := len(by_time) - len(found[recipe]):
                say(f"{recipe}: {left_out} cell(s) of other code, work or hardware are left out.")
    if not found:
        raise BadInput("no usable cell is of a selected benchmark. Check hlo.workflow and accept.")
    return found
