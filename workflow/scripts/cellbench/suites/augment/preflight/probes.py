"""What to run so that two libraries' outputs can be compared, though their draws differ."""

import itertools
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from cellbench.core.spec import digest
from cellbench.suites.augment.catalog import default_params
from cellbench.suites.augment.context import Recipe, Stage
from cellbench.suites.augment.operations import OPERATIONS
from cellbench.suites.augment.preflight.pictures import PHOTOGRAPHS, RAMP, Picture

SIZE = 224
_DRAWS = 4  # of an operation whose draw no parameter pins
_CROP = Stage("RandomCrop", {}, 1, is_random=True, changes_size=True)
_RESIZE = Stage("Resize", {"antialias": False}, 1, is_random=False, changes_size=True)
_NEUTRAL_COLOUR = {"brightness": [1, 1], "contrast": [1, 1], "saturation": [1, 1], "hue": [0, 0]}


@dataclass(frozen=True)
class Trial:
    """One batch: copies of a picture, through a recipe."""

    recipe: Recipe
    picture: Picture
    size: int = SIZE
    copies: int = 1

    @property
    def key(self) -> str:
        return digest(asdict(self))[:16]


@dataclass(frozen=True)
class Probe:
    trial: Trial
    expected: tuple[Trial, ...]  # the reference's trials, of which the output must match one
    omissions: dict[str, tuple[Trial, ...]] = field(default_factory=dict)  # the same, less a stage


@dataclass(frozen=True)
class Check:
    """The probes of some stages, which pass or fail together."""

    stages: tuple[Stage, ...]
    probes: list[Probe]


def library_checks(recipe: Recipe) -> list[Check]:
    """A library's stages are checked one at a time, so that any chain of them can be."""
    before_one_size = len(recipe.split_for_device()[0])
    checks = []
    for position, stage in enumerate(recipe.stages):
        # A user's parameters may rightly change nothing, as a turn of 360° does.
        usual = replace(stage, params=default_params()[stage.name])
        variants = [stage] if stage == usual else [stage, usual]
        probes = [probe for one in variants for probe in _stage_probes(replace(one, p=1))]
        if position < before_one_size and not (stage.changes_size or OPERATIONS[stage.name].draws):
            probes += _oblong_probes(stage)
        checks.append(Check((stage,), probes))
    return checks


def user_checks(recipe: Recipe, size: int) -> list[Check]:
    """A user's function cannot be pinned, so it is checked whole, where nothing is drawn."""
    first, *rest = recipe.stages
    if any(stage.is_random for stage in rest) or (first.is_random and first.name != "RandomCrop"):
        return []
    trials = [Trial(recipe, Picture(name, 500, 375), size) for name in PHOTOGRAPHS]
    probes = _window_probes(recipe, size) if first.is_random else [Probe(t, (t,)) for t in trials]
    return [Check(recipe.stages, [_with_omissions(probe) for probe in probes])]


def _with_omissions(probe: Probe) -> Probe:
    stages = probe.trial.recipe.stages
    omissions = {
        stage.name: tuple(
            replace(trial, recipe=_chain(*stages[:at], *stages[at + 1 :]))
            for trial in probe.expected
        )
        for at, stage in enumerate(stages)
        if not stage.changes_size
    }
    return replace(probe, omissions=omissions)


def _oblong_probes(stage: Stage) -> list[Probe]:
    """For a stage that meets images of any shape. The crop only pads."""
    picture = Picture(PHOTOGRAPHS[0], SIZE, 160)
    trials = [Trial(_chain(pinned, _CROP), picture) for pinned in _pinned_variants(stage)]
    return [Probe(trial, (trial,)) for trial in trials]


def preview_trial(recipe: Recipe, size: int, *, can_pin: bool) -> Trial:
    """The whole recipe on one photograph, for the report to show side by side."""
    if can_pin:
        recipe = replace(recipe, stages=tuple(_pin(stage, end=1) for stage in recipe.stages))
        size = SIZE
    first = recipe.stages[0]
    side = size - 2 * first.params["pixels"] if first.name == "Pad" else size
    is_uncropped = first.name in ("RandomCrop", "Pad") and side > 0
    sides = (side, side) if is_uncropped else (400, 300)
    return Trial(recipe, Picture(PHOTOGRAPHS[0], *sides), size)


def _stage_probes(stage: Stage) -> list[Probe]:
    windows = _window_probes(_chain(stage), SIZE) if stage.name == "RandomCrop" else []
    return [*windows, *(Probe(trial, (trial,)) for trial in _stage_trials(stage))]


def _stage_trials(stage: Stage) -> list[Trial]:
    def on_photographs(recipe: Recipe, width: int, height: int, **options: int) -> list[Trial]:
        return [Trial(recipe, Picture(name, width, height), **options) for name in PHOTOGRAPHS]

    match stage.name:
        case "RandomCrop":
            return on_photographs(_chain(stage), 151, 100)  # to be padded
        case "Resize":
            return on_photographs(_chain(stage), 500, 375)
        case "Pad":  # a crop would hide a missing border behind its own padding
            return on_photographs(_chain(stage, _RESIZE), 300, 200)
        case "LongestMaxSize" | "SmallestMaxSize":
            # An even side on a 2:1 picture leaves nothing to round, and this crop only pads.
            pixels = stage.params["pixels"] // 2 * 2
            recipe = _chain(_with(stage, pixels=pixels), _CROP)
            return on_photographs(recipe, 600, 300, size=2 * pixels)
        case "RandomResizedCrop":
            whole = _with(stage, area=[1, 1], ratio=[1.25, 1.25])
            return on_photographs(_chain(whole), 500, 400) + [
                Trial(_chain(pinned), Picture(RAMP, round(600 * pinned.params["ratio"][0]), 600))
                for pinned in (_pin(stage, 0), _pin(stage, 1))
            ]
    copies = _DRAWS if OPERATIONS[stage.name].draws else 1
    side = SIZE - SIZE % stage.params.get("grid", 1)
    return [
        trial
        for pinned in _pinned_variants(stage)
        for trial in on_photographs(_chain(_CROP, pinned), side, side, size=side, copies=copies)
    ]


def _window_probes(recipe: Recipe, size: int) -> list[Probe]:
    """On a picture a little too large, a crop gives one of a few windows, and a resize none."""
    probes = []
    for name in PHOTOGRAPHS:
        picture = Picture(name, size + 3, size + 3)
        windows = [(x, y, x + size, y + size) for x, y in itertools.product(range(4), range(4))]
        expected = tuple(Trial(recipe, replace(picture, window=box), size) for box in windows)
        probes.append(Probe(Trial(recipe, picture, size), expected))
    return probes


def _pinned_variants(stage: Stage) -> list[Stage]:
    ends = [_pin(stage, 0), _pin(stage, 1)]
    if _NEUTRAL_COLOUR.keys() <= stage.params.keys():  # their order is drawn, so one at a time
        return [
            _with(end, **{**_NEUTRAL_COLOUR, key: end.params[key]})
            for end in ends
            for key in _NEUTRAL_COLOUR
        ]
    return ends


def _pin(stage: Stage, end: int) -> Stage:
    """Always applied, with each range at its low (0) or high (1) end."""
    pinned: dict[str, Any] = {
        key: [stage.params[key][end]] * 2 for key in OPERATIONS[stage.name].ranges
    }
    if stage.name == "Erasing":  # the largest area does not fit at the extreme ratios
        del pinned["ratio"]
    if "step_p" in stage.params:
        pinned["step_p"] = 1
    return replace(_with(stage, **pinned), p=1)


def _with(stage: Stage, **params: Any) -> Stage:
    return replace(stage, params={**stage.params, **params})


def _chain(*stages: Stage) -> Recipe:
    return Recipe("probe", stages)
