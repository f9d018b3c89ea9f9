"""What is measured: how fast, and how far, each module shrinks a generated text."""

from pathlib import Path
from typing import Any

from cellbench.suite import (
    Cell,
    Count,
    Dataset,
    Family,
    Metric,
    OneOrMore,
    Program,
    Seed,
    Settings,
    Suite,
)


class CompressionSettings(Settings):
    implementations: OneOrMore[str]
    recipes: OneOrMore[str]
    seeds: OneOrMore[Seed]
    kilobytes: Count


class CompressionFamily(Family):
    settings_model = CompressionSettings
    backends = ("zlib", "bz2", "lzma")
    recipe_names = ("prose", "numbers")
    speed_metric = "wall_time"

    def work(self, cell: Cell) -> dict[str, Any]:
        return {"settings": {"kilobytes": self.settings.kilobytes}, "recipe": {"text": cell.recipe}}

    def program(self, cell: Cell, dataset: Dataset | None) -> Program:
        # Among its imports, a change to this package makes the cells stale.
        return self.new_program(cell, f"{__package__}.measure", imports=[__package__])


SUITE = Suite(
    families={"compression": CompressionFamily},
    defaults=Path(__file__).with_name("defaults.yaml"),
    metrics={"shrink_factor": Metric("times", True, "Shrink factor", heading="shrinks")},
)
