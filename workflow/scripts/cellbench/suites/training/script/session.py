"""Carries out the launcher's orders, each at the end of a step. The script's own loop drives it."""

import multiprocessing.util
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import asdict

from cellbench.suite import Json, describe_error
from cellbench.suites.training.script import link
from cellbench.suites.training.script.alone import Drains, RanOut
from cellbench.suites.training.script.device import torch_on_gpu
from cellbench.suites.training.script.sources import Source
from cellbench.suites.training.script.watch import Watch


class Session:
    def __init__(self) -> None:
        self.conclude_trial: Callable[[list[Source]], Json] = lambda _: {}
        self.after_first_step: Callable[[], Json] = dict
        self.watch = Watch(self._step_done)
        self._steps_left = self._most_ahead_bytes = 0
        self._drains: Drains | None = None
        os.register_at_fork(after_in_child=self._start_anew)

    def _start_anew(self) -> None:
        """A fork may be a rank."""
        is_told, self.watch = self.watch.is_told_of_steps, Watch(self._step_done)
        self.watch.is_told_of_steps, self._steps_left = is_told, 0

    def _step_done(self) -> None:
        self._steps_left -= 1
        if self._steps_left > 0:
            link.still_working()
            return
        with self.watch.stopped() as tally:
            reply: Json = {"tally": asdict(tally), "step": self.watch.steps}
            if self.watch.steps == 1:
                reply |= _rank() | self.after_first_step()
                self._begin()
            while (order := link.exchange(reply))["event"] != "run":
                reply = self._carry_out(**order)
            self._steps_left, self.watch.replays = order["steps"], order["replays"]
            if not self.watch.replays:
                self._resume()

    def _carry_out(self, event: str, **order: object) -> Json:
        actions: dict[str, Callable[..., Json]] = {
            "load_ahead": self._load_ahead,
            "drain": self._drain,
            "profile": self._profile,
            "conclude": self._conclude,
        }
        try:
            return actions[event](**order)
        except RanOut:
            return {"missing": "its batches ran out, and it cannot be started again"}
        except Exception as error:  # it is none of the script's business
            traceback.print_exc()
            return {"missing": f"beside the script's loop it failed: {describe_error(error)}"}

    def _begin(self) -> None:
        def at_exit() -> None:
            self._resume()  # or multiprocessing would wait for the workers for ever
            link.tell("ended", step=self.watch.steps)

        link.connect()
        multiprocessing.util.Finalize(None, at_exit, exitpriority=100)

    def _resume(self) -> None:
        for source in self.watch.sources.by_key.values():
            source.latest.resume()

    def _load_ahead(self, batches: dict[str, int]) -> Json:
        """Never past an epoch's end, whose cost belongs to the steps after it."""
        ready = {}
        for key, count in batches.items():
            own, length = (source := self.watch.sources.by_key[key]).latest, source.length
            own.load_ahead(min(count, length - own.handed) if length else count, link.still_working)
            self._most_ahead_bytes = max(self._most_ahead_bytes, own.most_ahead_bytes)
            ready[key] = len(own.ahead)
        return {"ready": ready}

    def _drain(self, shares: dict[str, float], **plan: object) -> Json:
        """Only a loop that loads its batches itself can go on after this."""
        sources = self.watch.sources.by_key
        for source in sources.values():
            source.latest.close()
        self._drains = Drains({sources[key]: share for key, share in shares.items()})
        return self._drains.measure(**plan)  # type: ignore[arg-type]

    def _profile(self) -> Json:
        assert self._drains
        return self._drains.profile()

    def _conclude(self, keys: list[str]) -> Json:
        if self._drains:
            self._drains.close()
        frames = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
        return {
            **self.conclude_trial([self.watch.sources.by_key[key] for key in keys]),
            "first_unix": self.watch.first_unix,
            "is_paced": bool(self.watch.pacer),
            "ahead_bytes": self._most_ahead_bytes,
            "loop": [[os.path.realpath(code.co_filename), code.co_name] for code in frames][::-1],
            "uses_gpu": torch_on_gpu() is not None,
            "threads": (torch := sys.modules.get("torch")) and torch.get_num_threads(),
            "interpreter": {"executable": sys.executable, "prefix": sys.prefix},
        }


session = Session()  # one for the process, which its hooks share


def _rank() -> Json:
    group = sys.modules.get("torch.distributed")
    if group and group.is_available() and group.is_initialized():
        return {"pid": os.getpid(), "rank": group.get_rank(), "world": group.get_world_size()}
    return {"pid": os.getpid(), "rank": 0, "world": 1}
