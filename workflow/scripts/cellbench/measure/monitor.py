"""All the meters of one measuring process. They run in the job, off its interpreter lock."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import psutil

from cellbench.core.metrics import Missing, Reading
from cellbench.measure.process import MeasuringProcess
from cellbench.meters.clocks import ClockWatch
from cellbench.meters.energy import PackageEnergy, Span, board_energy
from cellbench.meters.gpu_load import GpuLoad
from cellbench.meters.load import Load, LoadSnapshot, load_between, take_snapshot
from cellbench.meters.memory import GpuMemory, HostMemory
from cellbench.meters.nvml import ClockState, Gpu
from cellbench.worker.messages import Launched, Message, WindowClosed, WindowOpened

_TREE_REFRESH_SECONDS = 0.5
# An external program's window is known only afterwards, so its load is read all along.
_EXTERNAL_REFRESH_SECONDS = 0.1


@dataclass(frozen=True)
class Metered:
    readings: dict[str, Reading]
    load: Load
    foreign_gpu_shares: list[Reading]  # one for each GPU
    clocks: list[ClockState] | Missing
    energy_instrument: str


class Monitor:
    """Make it before the process starts, as it then reads the idle levels."""

    def __init__(self, gpus: Sequence[Gpu], *, is_external: bool) -> None:
        gpu, self._gpu_count = gpus[0] if gpus else None, len(gpus)
        self._is_external = is_external
        self.host_memory = HostMemory()
        self._gpu_memory = GpuMemory(gpu)
        self._energy = board_energy(gpu) if gpu else PackageEnergy()
        self._clocks = ClockWatch(gpu) if gpu else None
        self._gpu_loads = [GpuLoad(one) for one in gpus]
        self._snapshots: list[tuple[float, LoadSnapshot]] = []
        self.tree: list[psutil.Process] = []
        self._tree_due_seconds = 0.0
        self.reads_counter = isinstance(self._energy, PackageEnergy) and not self._energy.missing

    def sample(
        self, child: MeasuringProcess, news: Message | None = None, *, reads_load: bool = True
    ) -> None:
        is_last = isinstance(news, WindowClosed)
        is_edge = is_last or isinstance(news, WindowOpened | Launched)
        if is_edge or time.monotonic() > self._tree_due_seconds:
            period = _EXTERNAL_REFRESH_SECONDS if self._is_external else _TREE_REFRESH_SECONDS
            self.tree, self._tree_due_seconds = child.tree(), time.monotonic() + period
            if (is_edge and reads_load) or self._is_external:
                self._snapshots.append((time.time(), take_snapshot(self.tree)))
        # The process that launches an external program is no part of it.
        if pids := [member.pid for member in self.tree[child.is_launcher :]]:
            parent = child.ancestor_pid if child.is_forked else None
            self.host_memory.sample(pids, is_last=is_last, parent=parent)
            self._gpu_memory.sample(pids)
        for gpu_load in self._gpu_loads:
            gpu_load.sample(pids, is_edge=is_edge)
        self._energy.sample(is_last=is_last)
        if self._clocks:
            self._clocks.sample()

    def pause(self) -> None:
        """Until `resume`, the machine's energy is another row's."""
        if isinstance(self._energy, PackageEnergy):
            self._energy.count(False)

    def resume(self) -> None:
        if isinstance(self._energy, PackageEnergy):
            self._energy.count(True)

    def result(self, window: Span | Missing, load: Load | None = None) -> Metered:
        energy = window if isinstance(window, Missing) else self._energy.joules(window)
        of_device = {**self._gpu_memory.readings(), "energy": energy}
        if self._gpu_count > 1:
            of_device = dict.fromkeys(of_device, Missing("it is read for cells on one GPU only"))
        return Metered(
            {**self.host_memory.readings(), **of_device},
            load or self._load(window),
            [gpu_load.foreign_share(window) for gpu_load in self._gpu_loads],
            self._clocks.during(window) if self._clocks else Missing("the device is the CPU"),
            self._energy.instrument,
        )

    def _load(self, window: Span | Missing) -> Load:
        """An external program's snapshots that enclose its window, or else the first and last."""
        first, last = self._snapshots[0][1], self._snapshots[-1][1]
        if self._is_external and not isinstance(window, Missing):
            before = (one for seconds, one in self._snapshots[-2::-1] if seconds <= window[0])
            after = (one for seconds, one in self._snapshots[1:] if seconds > window[1])
            first, last = next(before, first), next(after, last)
        return load_between(first, last)
