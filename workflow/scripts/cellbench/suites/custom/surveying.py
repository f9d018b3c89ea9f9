"""Makes a catalogue: lists the suites, and tries each benchmark once on each side.

All sides run the working tree's benchmarks. Where one does not run on a commit, the commit's own
version of it is tried.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cellbench.core.errors import BadInput
from cellbench.core.metrics import describe_figure
from cellbench.core.spec import Json
from cellbench.suites.custom import names
from cellbench.suites.custom.catalogue import Catalogue, Lapse
from cellbench.suites.custom.discovery import SuiteFile

PATIENCE = 4  # times the longest step, after which a call is cut off
_MISSING_LIBRARY = re.compile(r"No module named|unrecognized arguments|Unknown config|plugin")
_REMEDY = ". If a library is missing, add it with --group or --with, or custom.requirements"


class Place(NamedTuple):
    implementation: str
    is_own: bool = False  # whether it has its commit's own benchmarks


Survey = Callable[[Place, list[Json]], list[Json]]  # takes it through some steps of survey.py
Listing = dict[str, Json]  # by id; a file that fails or is skipped stands in it by its name


@dataclass(frozen=True)
class Surveyor:
    survey: Survey
    implementations: list[str]  # the candidate last
    longest_seconds: float
    log: Path
    judges_faults: bool  # or else a benchmark that fails is left for its cells to show

    def catalogue(
        self, files: Mapping[Place, list[SuiteFile]], named: Listing, expression: str, place: str
    ) -> Catalogue:
        """An implementation that is not among `files` is taken to list what the last one does."""
        with ThreadPoolExecutor() as pool:
            listings = dict(zip(files, pool.map(self._list, files.items()), strict=True))
        for name in self.implementations:
            listings.setdefault(Place(name), listings[Place(self.implementations[-1])])
        found = self._merged(listings)
        recipes, titles = names.recipe_names(found), names.titles(found)
        every = {recipes[key]: {**one, "title": titles[key]} for key, one in found.items()} | named
        catalogue = Catalogue(_select(every, expression, place))
        suites = {recipe: one for recipe, one in catalogue.benchmarks.items() if "id" in one}
        faults = [one for one in suites.values() if "error" in one]
        if faults and (len(faults) == len(suites) or not self.judges_faults):
            raise BadInput(
                f"{faults[0]['file']}: its benchmarks cannot be listed: "
                f"{_with_remedy(faults[0]['error'])}. The log is {self.log}"
            )
        outcomes = self._call_on_all(suites, listings)
        for name in self.implementations:
            self._fall_back(name, suites, listings, outcomes[name], catalogue)
        for recipe in suites:
            own = {name: outcomes[name][recipe] for name in self.implementations}
            catalogue.trials[recipe] = [*own.values()]
            catalogue.lapses |= {(name, recipe): lapse for name, lapse in self._lapses(own)}
        return catalogue

    def _list(self, task: tuple[Place, list[SuiteFile]]) -> Listing:
        place, files = task
        homes: dict[tuple[str, str], list[str]] = {}
        for file in files:
            homes.setdefault((file.kind, file.home), []).append(file.file)
        steps = [{"kind": kind, "home": home, "files": own} for (kind, home), own in homes.items()]
        listing = {}
        for step, outcome in zip(steps, self.survey(place, steps), strict=True):
            failed = ({"id": file, "file": file, **outcome} for file in step["files"])
            for one in outcome.get("found", failed):
                listing[one["id"]] = {**one, "kind": step["kind"], "home": step["home"]}
        return listing

    def _merged(self, listings: dict[Place, Listing]) -> Listing:
        """A file stands for its benchmarks only where nothing tells what they are."""
        last = self.implementations[-1]
        order = sorted(listings, key=lambda place: (place.is_own, place.implementation != last))
        found: Listing = {}
        for place in order:
            found |= {k: one for k, one in listings[place].items() if k not in found}
        sure = (p for p in order if not p.is_own or p.implementation == last)
        known = {one["file"] for p in sure for one in listings[p].values() if not _is_file(one)}
        untold = listings[Place(last)].keys() - known
        named = {one["file"] for one in found.values() if not _is_file(one)}
        untold -= {key for key in named & untold if "not_run" in found[key]}
        return {key: one for key, one in found.items() if not _is_file(one) or key in untold}

    def _call_on_all(self, suites: Listing, listings: dict[Place, Listing]) -> dict[str, Listing]:
        """Side by side. They may want one port or one lock, so what does not run is tried alone."""

        def call(name: str, due: Listing) -> Listing:
            return self._call(Place(name), due, listings[Place(name)])

        with ThreadPoolExecutor(2) as pool:
            found = pool.map(lambda name: call(name, suites), self.implementations)
            outcomes = dict(zip(self.implementations, found, strict=True))
        for name, own in outcomes.items() if self.implementations[1:] else ():
            own |= call(name, {key: one for key, one in suites.items() if not _runs(own[key])})
        return outcomes

    def _fall_back(
        self,
        name: str,
        suites: Listing,
        listings: dict[Place, Listing],
        outcomes: Listing,
        catalogue: Catalogue,
    ) -> None:
        is_last = name == self.implementations[-1]
        if (listing := listings.get(own := Place(name, is_own=True))) is not None:
            left = {recipe: one for recipe, one in suites.items() if not _runs(outcomes[recipe])}
            for recipe, outcome in self._call(own, left, listing).items():
                if _runs(outcome):
                    why = outcomes[recipe].get("error", "it is skipped or gone")
                    catalogue.own[name, recipe] = {**listing[left[recipe]["id"]], "why": why}
                    outcomes[recipe] = outcome
                elif "is_absent" in outcome and not is_last:
                    outcomes[recipe] = {"is_absent": True, "why": outcomes[recipe].get("error")}
        for recipe in (recipe for recipe in suites if is_last and "is_absent" in outcomes[recipe]):
            if _is_unlisted(suites[recipe], listings, name):
                outcomes[recipe] = {"not_run": "its file leaves it out on this side alone"}

    def _call(self, place: Place, suites: Listing, listing: Listing) -> dict[str, Json]:
        outcomes, due = {}, {}
        for recipe, wanted in suites.items():
            file = Path(wanted["file"])
            holders = (listing[key] for key in map(str, (file, *file.parents)) if key in listing)
            one = listing.get(wanted["id"]) or next(holders, {"is_absent": True})
            if said := {key: one[key] for key in ("error", "not_run", "is_absent") if key in one}:
                outcomes[recipe] = said
            else:
                due[recipe] = one
        return outcomes | dict(zip(due, self.survey(place, [*due.values()]), strict=True))

    def _lapses(self, outcomes: dict[str, Json]) -> Iterator[tuple[str, Lapse]]:
        """One that has grown past the limit must still be measured, or its loss would pass."""
        limit, patience = self.longest_seconds, PATIENCE * self.longest_seconds
        seconds = {
            name: patience if one.get("is_cut_off") else one.get("seconds", 0)
            for name, one in outcomes.items()
        }
        # Beside a cut-off, one that takes half as long is clearly the quicker.
        is_slow = min(seconds.values()) > (limit if patience not in seconds.values() else 2 * limit)
        setting = (
            f"and custom.longest_step_seconds is {limit:g}. Raise that, or leave it out with -k"
        )
        # What fails after its call is left for its cells to show, if it will have any.
        has_cells = all("seconds" in one for one in outcomes.values())
        for name, one in outcomes.items():
            if one.get("is_cut_off"):
                yield name, Lapse("cut off", f"a call takes over {patience:g} s, {setting}")
            elif is_slow:
                took = describe_figure(seconds[name], 2)
                yield name, Lapse("slow", f"it is too slow: a call takes {took} s, {setting}")
            elif "not_run" in one:
                yield name, Lapse("skipped", one["not_run"])
            elif "is_absent" in one:
                yield name, Lapse("absent", one.get("why") or "its suite lacks it")
            elif "error" in one and not has_cells and self.judges_faults:
                yield name, Lapse("failed", _with_remedy(one["error"]))


def _runs(outcome: Json) -> bool:
    return "is_cut_off" in outcome or ("seconds" in outcome and "error" not in outcome)


def _is_file(one: Json) -> bool:
    return bool(one["id"] == one["file"])


def _is_unlisted(one: Json, listings: dict[Place, Listing], last: str) -> bool:
    """Whether the same file gives it on another side, and it is no mere value of a parameter."""
    stem = re.split(r"[\[(]", one["id"])[0]
    has_siblings = any(re.split(r"[\[(]", key)[0] == stem for key in listings[Place(last)])
    return not has_siblings and any(one["id"] in own for p, own in listings.items() if not p.is_own)


def _with_remedy(error: str) -> str:
    return error.removesuffix(".") + _REMEDY * bool(_MISSING_LIBRARY.search(error))


def _select(found: Listing, expression: str, place: str) -> Listing:
    def is_meant(recipe: str, one: Json) -> bool:
        words = [""]
        if "id" in one and _is_file(one) and Path(one["file"]).is_file():  # any of them may be one
            code = Path(one["file"]).read_text(errors="replace")
            words += re.findall(r"(?m)^\s*(?:async )?(?:def|class) (\w+)", code)
        return any(
            names.is_selected(f"{recipe} {one.get('id', '')} {w}", expression) for w in words
        )

    try:
        chosen = {recipe: one for recipe, one in found.items() if is_meant(recipe, one)}
    except ValueError as error:
        raise BadInput(f"{place}: {error}.") from None
    if found and not chosen:
        example = next(iter(found.items()))
        raise BadInput(
            f"{place}: it matches none of the {len(found)} benchmarks, "
            f"such as {example[1].get('title', example[0])}. Change it."
        )
    return chosen
