"""The measuring process of an XLA program on several hosts."""

import math
from dataclasses import asdict

from cellbench.core.spec import Json, differences
from cellbench.suites.hlo.hosts.crew import Crew
from cellbench.suites.hlo.hosts.merging import merge
from cellbench.suites.hlo.hosts.places import find_places, free_port
from cellbench.worker.channel import CellFailed, Reporter


def main(assignment: Json, reporter: Reporter) -> Json:
    places, crew = find_places(assignment), Crew(assignment, reporter)
    coordinator = f"{places[0].address}:{free_port(places[0].address)}"
    reporter.imports_done()
    with crew.started(places):
        identities = crew.ask(
            [
                {
                    **assignment,
                    **asdict(place),
                    "env": None,
                    "core_count": len(assignment["cores"] or ()),
                    "rank": rank,
                    "coordinator": coordinator,
                }
                for rank, place in enumerate(places)
            ]
        )
        for place, identity in zip(places, identities, strict=True):
            if changes := "; ".join(differences(identities[0]["kind"], identity["kind"])):
                raise CellFailed(f"{place.name} is not like {places[0].name}: {changes}")
        run_seconds = max(identity["run_seconds"] for identity in identities)
        runs = max(
            assignment["num_repeats"], math.ceil(assignment["shortest_seconds"] / run_seconds)
        )
        reporter.window_opened()
        timings = crew.ask([{"runs": runs}] * len(places))
        reporter.window_closed()
        findings = crew.ask([{}] * len(places))
    names = [place.name for place in places]
    return merge(names, timings, findings, is_local=assignment["hosts_on"] == "local")
