"""Measures any number of rows together, so that the machine's drift falls on all alike.

Each sets up and warms up while no other runs. Then they take turns until every window has closed:
of whole steps, or for a loader, which is never still, of slices of time. A row that is alone, or
that a pause would flatter, has its window in one piece.
"""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack

import psutil

from cellbench.core.metrics import Missing
from cellbench.identity.footprint import shared_between
from cellbench.measure.monitor import Monitor
from cellbench.measure.orders import orders_for
from cellbench.measure.parents import Entrant, Parents
from cellbench.measure.row import Observation, Row, Unfit
from cellbench.meters.load import Load, load_between, take_snapshot
from cellbench.meters.memory import available_mib
from cellbench.meters.nvml import Gpu
from cellbench.worker.messages import Company

_START_POLL_SECONDS = 0.01
_ROOM_FACTOR = 1.5  # of the largest row so far, as the next one's need is not known
_NO_ROOM = "it may not fit in memory beside the other rows"
_MOST_ASLEEP_SHARE = 0.03
_LEAST_ASLEEP_SECONDS = 0.02  # the kernel counts stolen time in hundredths of a second


def race(
    entrants: Sequence[Entrant], parents: Parents, gpus: Sequence[Gpu] = (), pair_seconds: float = 0
) -> list[Observation | Unfit]:
    """With `pair_seconds`, two rows take the same steps, for at least that long in all."""
    company: Company = "pair" if pair_seconds else "rivals" if entrants[1:] else "alone"
    monitors = [Monitor(gpus, is_external=bool(one.program.binary)) for one in entrants]
    with ExitStack() as stack:
        children = parents.start(entrants, ",".join(gpu.uuid for gpu in gpus), stack)
        rows = [Row(*own, company) for own in zip(entrants, children, monitors, strict=True)]
        room_mib = available_mib()
        _import(rows)
        _warm_up(rows, [one.memory_need_mib for one in entrants], room_mib)
        _separate(rows)
        racing = [row for row in rows if row.is_open]
        if pair_seconds and racing[1:]:
            offers = [row.offer for row in rows]
            stall_seconds = 0 if entrants[0].steady_method else entrants[0].stall_seconds
            if orders := orders_for(offers, pair_seconds, stall_seconds):
                rows[0].orders, rows[1].orders = (orders, 0), (orders, 1)
        is_off = bool(pair_seconds) and len(racing) == 1
        load = _rotate(racing) if racing and not is_off else None
        is_spoilt = is_off or any(row.unfit and row.unfit.fault for row in racing)
        if not is_spoilt:
            _separate(rows)
            for row in rows:
                row.finish()
            outcomes = [row.observation(load) for row in rows]
    if any(row.unfit and (row.unfit.fault or row.unfit.why == _NO_ROOM) for row in rows):
        parents.close()
    if not is_spoilt:
        return outcomes
    if pair_seconds:
        return [row.unfit or Unfit("") for row in rows]
    # What a row that fails does to the machine on its way out would fall on the others.
    rest = [one for one, row in zip(entrants, rows, strict=True) if not row.unfit]
    again = iter(race(rest, parents, gpus) if rest else ())
    return [row.unfit or next(again) for row in rows]


def _import(rows: list[Row]) -> None:
    """All at once, as nothing is measured yet."""
    while waiting := [row for row in rows if row.is_open and not row.has_imported]:
        for row in waiting:
            row.listen(_START_POLL_SECONDS)
            if row.has_imported:
                row.stop()


def _warm_up(rows: list[Row], needs_mib: list[float], room_mib: float) -> None:
    """Mapped weights leave the free memory as it was, so known needs are counted instead."""
    largest_mib = 0.0
    for row, need_mib in zip(rows, needs_mib, strict=True):
        if not row.is_open:
            continue
        fits = need_mib <= room_mib if need_mib else available_mib() >= _ROOM_FACTOR * largest_mib
        if largest_mib and not fits:
            row.leave(_NO_ROOM)
            continue
        room_mib -= need_mib
        row.warm_up()
        peak = row.monitor.host_memory.readings()["peak_host_memory"]
        largest_mib = max(largest_mib, 0 if isinstance(peak, Missing) else peak)


def _separate(rows: list[Row]) -> None:
    footprints = [(row, row.child.footprint()) for row in rows if rows[1:] and not row.unfit]
    for (one, its), (other, theirs) in itertools.combinations(footprints, 2):
        if shared := shared_between(its, theirs):
            for row in (one, other):
                row.leave(f"another row also uses {shared[0]}")


def _rotate(rows: list[Row]) -> Load:
    """Each turn goes to the row that is furthest behind, so that all windows span the same time.

    Of equals it goes to the latest. That gives A, B, B, A, in which a steady drift cancels.
    """
    before = take_snapshot(member for row in rows for member in row.monitor.tree)
    times, order, core = psutil.cpu_times(), list(rows), None
    while not any(row.unfit for row in rows) and (racing := [r for r in order if r.is_open]):
        order.remove(row := min(racing, key=lambda row: row.progress))
        order.insert(0, row)
        core = row.take_turn(core)
    load = load_between(before, take_snapshot(m for row in rows for m in row.monitor.tree))
    stolen_share = _stolen_share(times._asdict(), psutil.cpu_times()._asdict())
    for row in (row for row in rows if row.offer.turns_by == "slices" and not row.unfit):
        if has_waited(*row.work_and_sleep_seconds(), stolen_share):
            row.leave("it waits for part of its time, and a wait goes on while it is stopped")
    return load


def _stolen_share(before: dict[str, float], after: dict[str, float]) -> float:
    """What a hypervisor took from the cores, for each second that they worked."""
    stolen, *worked = (
        after.get(k, 0) - before.get(k, 0) for k in ("steal", "user", "nice", "system")
    )
    return stolen / sum(worked) if any(worked) else 0


def has_waited(work_seconds: float, asleep_seconds: float, stolen_share: float) -> bool:
    """Stolen time looks like a wait. Only a row that is awake can lose any."""
    waited_seconds = asleep_seconds - stolen_share * (work_seconds - asleep_seconds)
    return waited_seconds > max(_MOST_ASLEEP_SHARE * work_seconds, _LEAST_ASLEEP_SECONDS)
