"""Tells the passes that feed the training from others, and follows each loader over its epochs."""

from dataclasses import dataclass

from cellbench.suite import Json
from cellbench.suites.training.script.passes import Pass


@dataclass(eq=False)
class Source:
    key: str
    latest: Pass
    period: int | None = None  # the steps of its last epoch
    last_length: int | None = None  # and the batches
    steps_drawn: int = 0
    drawn_step: int = -1
    is_threaded: bool = False

    @property
    def length(self) -> int | None:
        """Of an epoch, which the script may cut short."""
        length = self.last_length or self.latest.loader.length
        return length if length and self.latest.handed <= length else None

    @property
    def facts(self) -> Json:
        loader = self.latest.loader
        return {
            **loader.facts,
            "precedence": [loader.is_named, self.steps_drawn, -int(self.key)],
            "is_threaded": self.is_threaded,
            "burst": loader.burst,
            "depth": loader.depth,
            "batches_in_an_epoch": self.length,
            "steps_in_an_epoch": self.period,
            "batches_ahead": len(self.latest.ahead),
            "started_step": self.latest.started_step,
        }


class Sources:
    def __init__(self) -> None:
        self.by_key: dict[str, Source] = {}
        self._of: dict[Pass, Source] = {}
        self._undecided: list[Pass] = []

    def of(self, own: Pass | None) -> Source | None:
        return self._of.get(own) if own else None

    def note_start(self, own: Pass) -> None:
        self._undecided.append(own)

    def note_draw(self, own: Pass, step: int) -> None:
        """One that is drawn from in step after step trains, whatever it looked like."""
        if own.drawn_step == step - 1 and own not in self._of:
            self._admit(own)
        own.drawn_step = step

    def decide(self) -> None:
        """As a backward pass comes. Validation is over by then, or has drawn without gradients."""
        undecided, self._undecided = self._undecided, []
        for own in undecided:
            is_look = own.is_over and own.handed == 1  # as in next(iter(loader))
            is_other = own.has_ended or own.lacks_gradients or (own.is_over and not is_look)
            if not is_other and own not in self._of:
                self._admit(own)

    def forget_earlier_passes(self) -> None:
        self._of = {own: one for own, one in self._of.items() if own is one.latest}

    def _admit(self, own: Pass) -> None:
        source = next((one for one in self.by_key.values() if _follows(own, one.latest)), None)
        if not source:
            key = str(len(self.by_key))
            source = self.by_key[key] = Source(key, own)
        elif steps := own.started_step - source.latest.started_step:
            source.period, source.last_length = steps, source.latest.handed
        source.latest, self._of[own] = own, source


def _follows(own: Pass, earlier: Pass) -> bool:
    is_alike = own.loader.number == earlier.loader.number
    is_alike |= own.loader.likeness == earlier.loader.likeness
    return is_alike and (earlier.is_over or earlier.handed == earlier.loader.length)
