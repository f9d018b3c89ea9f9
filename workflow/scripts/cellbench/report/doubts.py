"""Which cells of a page are diagnostic. It is said once, and only what differs is marked."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from cellbench.analysis.family import FamilyAnalysis
from cellbench.core.record import ASIDE_REASON


@dataclass(frozen=True)
class Doubts:
    cells: int
    diagnostic: int
    kinds: Counter[str]  # of reason, each with its cells

    @classmethod
    def of(cls, analyses: list[FamilyAnalysis]) -> "Doubts":
        """An untimed cell is always diagnostic, so it counts only where there is no other."""
        every = [
            (r, one.results.standings[r.cell]) for one in analyses for r in one.results.records
        ]
        counted = [own for record, own in every if not record.aside] or [own for _, own in every]
        kinds = Counter(kind for own in counted for kind in {*map(_kind, own.reasons)})
        return cls(len(counted), sum(bool(own.reasons) for own in counted), kinds)

    @property
    def shared(self) -> list[str]:
        """The kinds that most cells have. A failed gate is always a row's own affair."""
        usual = (kind for kind, count in self.kinds.items() if 2 * count > self.cells)
        return sorted(kind for kind in usual if not kind.endswith("gate failed"))

    @property
    def sentence(self) -> str:
        if [*self.kinds] == [_kind(ASIDE_REASON)] and self.diagnostic == self.cells:
            return f"Each measurement is part of {ASIDE_REASON}. Take them as a guide."
        share = "All" if self.diagnostic == self.cells else f"{self.diagnostic} of"
        kinds = ", ".join(kind for kind, _ in self.kinds.most_common(3))
        marked = (
            "Only a figure that differs is marked." if self.shared else "Their figures are marked."
        )
        return (
            f"{share} {self.cells} measurements are diagnostic ({kinds}). They were made with a "
            f"reason for doubt, so take them as a guide, and measure again to publish. {marked}"
        )

    def own(self, reasons: str | Iterable[str]) -> list[str]:
        """Those that the page has not given for all."""
        listed = reasons.split(" | ") if isinstance(reasons, str) else reasons
        return [reason for reason in listed if reason and _kind(reason) not in self.shared]


def _kind(reason: str) -> str:
    return reason.partition(": ")[0]
