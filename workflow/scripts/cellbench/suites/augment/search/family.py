"""The family `rgb`, which with `search` tries ways of its own in place of the listed rows."""

import functools
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace

from cellbench.config.shared import Config
from cellbench.core.cell import MAX_SEED, Cell
from cellbench.core.errors import BadInput
from cellbench.core.record import Record
from cellbench.core.spec import Json
from cellbench.meters.cores import core_count
from cellbench.plan.capabilities import Measure
from cellbench.storage.atomic import encode_json, replace_file
from cellbench.storage.extras import install_command, is_installed, need_extra
from cellbench.suites.augment import host
from cellbench.suites.augment.decoders.table import CHOICES, OWN
from cellbench.suites.augment.libraries import LIBRARIES
from cellbench.suites.augment.rgb_family import RgbFamily
from cellbench.suites.augment.search.stages import Space, search
from cellbench.suites.augment.search.ways import YARDSTICK, Way, way_of
from cellbench.suites.augment.settings import DecodingEntry, RgbSettings

SEARCH_FILE = "search.json"
_NOT_INSTALLED = "it is not installed"
_FULL_DECODERS = [name for name, one in CHOICES.items() if not one.is_reduced]


class SearchingRgbFamily(RgbFamily):
    def __init__(self, name: str, settings: RgbSettings, config: Config, device_kind: str) -> None:
        super().__init__(name, settings, config, device_kind)
        if not settings.search:
            return
        if config.arguments.uses_conda or settings.decoder != OWN:
            raise BadInput(f"{self.place('search')}: it takes neither --sdm conda nor a decoder.")
        if foreign := [one for one in self.implementations if one not in LIBRARIES]:
            place = self.place("implementations")
            raise BadInput(f"{place}: a search takes only libraries. Leave out {foreign[0]}.")
        self.has_rivals, self.view = False, self.view | {"search": 1}
        for library in (
            *self.implementations,
            YARDSTICK,
        ):  # so that the data says which can read it
            for decoder in (OWN, *_FULL_DECODERS):
                for is_alone in {False, bool(settings.consumer)}:
                    self.admit(Way(library, decoder, settings.workers, is_alone).name)

    @property
    def explores(self) -> bool:
        return self.settings.search

    def admit(self, implementation: str) -> None:
        if implementation not in self.entries and (way := way_of(implementation)):
            self.entries[implementation] = DecodingEntry(backend=way.library, decoder=way.decoder)
            self._loaders[implementation] = replace(self._loaders[way.library], decoder=way.decoder)

    def cells(self) -> list[Cell]:
        if not self.explores:
            return super().cells()
        need_extra("torchvision", "torchvision", "a search", "pillow", "rgb")
        for recipe in (recipe for recipe in self.recipes if not self._space(recipe).libraries):
            whys = "; ".join(dict.fromkeys(self._left_out(recipe).values()))
            raise BadInput(f"{self.place('recipes')}: no library here can run {recipe}: {whys}.")
        return [
            Cell(self.name, way.name, recipe, self.seeds[0], batch)
            for recipe in self.recipes
            for batch in self.batches
            for way in self._space(recipe).first_ways
        ]

    def explore(self, measure: Measure) -> None:
        def race(recipe: str, batch: int, ways: Sequence[Way], at: int) -> list[Record | None]:
            cells = [Cell(self.name, way.name, recipe, self._seed(at), batch) for way in ways]
            return measure.race(cells)

        file = self.config.shared.results.root / self.name / SEARCH_FILE
        file.unlink(missing_ok=True)
        found: list[Json] = []
        for recipe in self.recipes:
            for batch in self.batches:
                own = functools.partial(race, recipe, batch)
                outcome = asdict(search(self._space(recipe), own, len(self.seeds)))
                for tried in outcome["stages"].values():
                    tried[:] = [(name, self._seed(at)) for name, at in tried]
                known = {"recipe": recipe, "batch": batch, "left_out": self._left_out(recipe)}
                found.append({**outcome, **known, **self._absent(recipe)})
        replace_file(file, encode_json({"searches": found}))

    def explored_cells(self) -> list[Cell]:
        """Each race checks its own."""
        return []

    def _settings_of(self, implementation: str) -> RgbSettings:
        if not (way := way_of(implementation)):
            return self.settings
        alone = {"consumer": None, "consumer_threads": 1} if way.is_alone else {}
        return self.settings.model_copy(update={"workers": way.workers, **alone})

    def _seed(self, at: int) -> int:
        return (self.seeds[0] + at) % (MAX_SEED + 1)

    def _space(self, recipe: str) -> Space:
        left_out = self._left_out(recipe)
        libraries = [n for n in self.implementations if n not in left_out]
        libraries.sort(key=lambda name: name != "torchvision_cpu")  # whose decoders' rows are quick
        first, cores = self.settings.workers, int(core_count())
        least = 0 if self.settings.consumer else max(1, first // 2)
        counts = {least, first, cores, *(2**power for power in range(cores.bit_length()))}
        return Space(
            [name for name in libraries if name != YARDSTICK],
            [n for n in _FULL_DECODERS if _has(CHOICES[n].imports) and self._reads(n)],
            first,
            sorted(n for n in counts if n == first or (n >= least and self._has_room(recipe, n))),
            YARDSTICK not in left_out,
            bool(self.settings.consumer),
        )

    def _has_room(self, recipe: str, workers: int) -> bool:
        """For the largest queue, which is the yardstick's."""
        self.admit(name := Way(YARDSTICK, OWN, workers).name)
        context = self._context(Cell(self.name, name, recipe, 0, max(self.batches)), None)
        return not host.lack_of_shared_memory("", host.queue_bytes(context, LIBRARIES[YARDSTICK]))

    def _why_not(self, recipe: str, library: str) -> str | None:
        if why := self.why_unsupported(Way(library, OWN, self.settings.workers).name, recipe):
            return why
        if library != YARDSTICK and not LIBRARIES[library].is_printed:
            return "cellbench cannot write its code"
        return None if _has(LIBRARIES[library].imports) else _NOT_INSTALLED

    def _left_out(self, recipe: str) -> dict[str, str]:
        whys = {name: self._why_not(recipe, name) for name in (*self.implementations, YARDSTICK)}
        return {name: why for name, why in whys.items() if why}

    def _absent(self, recipe: str) -> Json:
        """What could do the work, if it were installed."""
        whys = self._left_out(recipe).items()
        extras = [LIBRARIES[name].extra for name, why in whys if why == _NOT_INSTALLED]
        extras += [n for n in _FULL_DECODERS if self._reads(n) and not _has(CHOICES[n].imports)]
        extras = [*dict.fromkeys(extras)]
        return {"absent": extras, "install": install_command(sys.executable, *extras)}

    def _reads(self, decoder: str) -> bool:
        names = (Way(name, decoder, self.settings.workers).name for name in self.implementations)
        return not any(name in self.excluded for name in names)


def _has(modules: Sequence[str]) -> bool:
    return all(map(is_installed, modules))
