"""What to run so that two libraries' outputs can be compared, though their draws differ."""

import itertools
from dataclasses import dataclass, replace

from cellbench.suites.augment.catalog import default_params
from cellbench.suites.augment.context import Context, Recipe, Stage
from cellbench.suites.augment.operations import OPERATIONS
from cellbench.suites.augment.preflight.pictures import OWN_FILES, PHOTOGRAPHS, RAMP, Picture
from cellbench.suites.augment.preflight.trials import (
    CROP,
    RESIZE,
    Check,
    Probe,
    Trial,
    chain,
    pin,
    pinned_variants,
    with_params,
)

_DRAWS = 4  # of an operation whose draw no parameter pins
_DRAWS_OF_A_CHAIN = 32


@dataclass(frozen=True)
class Prober:
    context: Context
    own_files: bool = False  # for a function that takes no other, as it looks up their labels

    @property
    def _is_volume(self) -> bool:
        return self.context.family == "volume"

    @property
    def _size(self) -> int:
        return 48 if self._is_volume else 224

    def library_checks(self) -> list[Check]:
        """A library's stages are checked one at a time, so that any chain of them can be."""
        recipe, checks = self.context.recipe, []
        before_one_size = len(recipe.split_for_device()[0])
        for position, stage in enumerate(recipe.stages):
            if stage in recipe.batch_stages:  # which a rule checks
                checks.append(Check((stage,), []))
                continue
            # A user's parameters may rightly change nothing, as a turn of 360° does.
            usual = replace(stage, params=default_params(self.context.family)[stage.name])
            variants = [stage] if stage == usual or stage.changes_size else [stage, usual]
            probes = [probe for one in variants for probe in self._stage_probes(replace(one, p=1))]
            is_plain = not (stage.changes_size or OPERATIONS[stage.name].draws)
            if position < before_one_size and is_plain:
                probes += self._oblong_probes(stage)
            if self.context.width and OPERATIONS[stage.name].gives_output_size:
                probes += _alike([replace(one, width=128) for one in self._fixed_trials(stage)])
            checks.append(Check((stage,), probes))
        return checks

    def user_checks(self) -> list[Check]:
        """A user's function cannot be pinned, so it is checked whole, where nothing is drawn."""
        recipe, size = self.context.recipe, self.context.size
        first, *rest = recipe.stages
        has_windows = first.name == "RandomCrop" and not (self.own_files or self.context.width)
        if any(s.is_random for s in rest) or (first.is_random and not has_windows):
            return []
        height = 376 if first.name == "CenterCrop" else 375
        trials = [self._whole(one) for one in self._on_photographs(recipe, 500, height, size)]
        probes = self._window_probes(recipe, size) if first.is_random else _alike(trials)
        return [Check(recipe.stages, list(map(_with_omissions, probes)))]

    def user_draws(self) -> list[Trial]:
        """Where the whole cannot be checked, many draws from a photograph and from a ramp."""
        if self.user_checks() or self.context.family not in ("rgb", "9ch"):
            return []
        names = OWN_FILES if self.own_files else (PHOTOGRAPHS[1], RAMP)
        size = self.context.size
        pictures = (Picture(name, 2 * size, 2 * size) for name in names)
        return [
            self._whole(Trial(self.context.recipe, one, size, _DRAWS_OF_A_CHAIN))
            for one in pictures
        ]

    def _whole(self, trial: Trial) -> Trial:
        return replace(trial, width=self.context.width)

    def preview(self, *, can_pin: bool) -> Trial:
        """The whole recipe on one photograph, for the report to show side by side."""
        recipe, size = self.context.recipe, self.context.size
        if can_pin:
            recipe = replace(recipe, stages=tuple(pin(stage, end=1) for stage in recipe.stages))
            recipe, size = replace(recipe, stages=recipe.sample_stages), self._size
        elif self.context.width:
            return self._whole(self._on_photographs(recipe, 400, 300, size)[0])
        first = recipe.stages[0]
        side = size - 2 * first.params["pixels"] if first.name == "Pad" else size
        if first.name in ("RandomCrop", "Pad") and side > 2 and not self.own_files:
            return Trial(recipe, self._square(PHOTOGRAPHS[0], side), size)
        return self._on_photographs(recipe, 400, 300, size)[0]

    def _square(self, name: str, side: int) -> Picture:
        return Picture(name, side, side, depth=side if self._is_volume else 0)

    def _on_photographs(
        self, recipe: Recipe, width: int, height: int, size: int = 0
    ) -> list[Trial]:
        """The sides are for a size of 224. A volume's shrink with it; its depth is between."""
        width, height = (side * self._size // 224 for side in (width, height))
        depth = (width + height) // 2 if self._is_volume else 0
        names = OWN_FILES if self.own_files else PHOTOGRAPHS
        pictures = (Picture(name, width, height, depth=depth) for name in names)
        return [Trial(recipe, picture, size or self._size) for picture in pictures]

    def _oblong_probes(self, stage: Stage) -> list[Probe]:
        """For a stage that meets images of any shape. The crop only pads."""
        recipes = (chain(pinned, CROP) for pinned in pinned_variants(stage))
        return _alike([self._on_photographs(recipe, 224, 160)[0] for recipe in recipes])

    def _stage_probes(self, stage: Stage) -> list[Probe]:
        windows = (
            self._window_probes(chain(stage), self._size) if stage.name == "RandomCrop" else []
        )
        return windows + _alike(self._stage_trials(stage))

    def _fixed_trials(self, stage: Stage) -> list[Trial]:
        """Of a change of size, where it has nothing to draw."""
        if stage.name == "RandomCrop":
            return self._on_photographs(chain(stage), 100, 150)
        return self._stage_trials(stage)[:1]

    def _stage_trials(self, stage: Stage) -> list[Trial]:
        match stage.name:
            case "CenterCrop":
                sizes = ((400, 300), (150, 100))
                return [one for size in sizes for one in self._on_photographs(chain(stage), *size)]
            case "Crop" | "LetterBox":  # these sizes leave nothing to round
                sizes = ((448, 336), (56, 112))
                return [one for size in sizes for one in self._on_photographs(chain(stage), *size)]
            case "PadIfNeeded" | "Scale":  # the crop only pads, and shows their sizes
                side = 2 * max(stage.params.get("pixels", 0), 400 * (stage.name == "Scale"), 100)
                recipes = (chain(pinned, CROP) for pinned in pinned_variants(stage))
                return [self._on_photographs(recipe, 200, 160, side)[0] for recipe in recipes]
            case "RandomCrop":
                return self._on_photographs(chain(stage), 151, 100)  # to be padded
            case "Resize":
                return self._on_photographs(chain(stage), 500, 375)
            case "Pad":  # a crop would hide a missing border behind its own padding
                return self._on_photographs(chain(stage, RESIZE), 300, 200)
            case "LongestMaxSize" | "SmallestMaxSize":
                # An even side on a 2:1 picture leaves nothing to round, and this crop only pads.
                pixels = stage.params["pixels"] // 2 * 2
                recipe = chain(with_params(stage, pixels=pixels), CROP)
                return self._on_photographs(recipe, 600, 300, 2 * pixels)
            case "RandomResizedCrop":
                whole = with_params(stage, area=[1, 1], ratio=[1.25, 1.25])
                return self._on_photographs(chain(whole), 500, 400) + [
                    Trial(
                        chain(end),
                        Picture(RAMP, round(600 * end.params["ratio"][0]), 600),
                        self._size,
                    )
                    for end in (pin(stage, 0), pin(stage, 1))
                ]
        copies = _DRAWS if OPERATIONS[stage.name].draws else 1
        side = self._size - self._size % stage.params.get("grid", 1)
        return [
            Trial(chain(CROP, pinned), self._square(name, side), side, copies)
            for pinned in pinned_variants(stage)
            for name in PHOTOGRAPHS
        ]

    def _window_probes(self, recipe: Recipe, size: int) -> list[Probe]:
        """On a picture a little too large, a crop gives one of a few windows, and a resize none."""
        spare, axes = (1, 3) if self._is_volume else (3, 2)
        windows = list(itertools.product([(at, at + size) for at in range(spare + 1)], repeat=axes))
        return [
            Probe(
                Trial(recipe, picture, size),
                tuple(Trial(recipe, replace(picture, window=box), size) for box in windows),
            )
            for picture in (self._square(name, size + spare) for name in PHOTOGRAPHS)
        ]


def _alike(trials: list[Trial]) -> list[Probe]:
    return [Probe(trial, (trial,)) for trial in trials]


def _with_omissions(probe: Probe) -> Probe:
    stages = probe.trial.recipe.stages
    omissions = {
        stage.name: tuple(
            replace(trial, recipe=chain(*stages[:at], *stages[at + 1 :]))
            for trial in probe.expected
        )
        for at, stage in enumerate(stages)
        if not stage.changes_size
    }
    return replace(probe, omissions=omissions)
