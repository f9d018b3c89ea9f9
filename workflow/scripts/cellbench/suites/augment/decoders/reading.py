"""Which decoders read a row's files, and how their pixels reach its library."""

from dataclasses import dataclass

from cellbench.suites.augment.context import Context
from cellbench.suites.augment.decoders.table import DECODERS, OWN, Decoder
from cellbench.suites.augment.libraries import Library


@dataclass(frozen=True)
class Route:
    decoder: Decoder
    conversion: str | None  # a function in forms.py
    least: tuple[int, int] | None  # the height and width that a reduced decode must keep


def routes_of(library: Library, context: Context) -> list[Route]:
    """A chosen decoder stands alone. A library's own has a second, for the kinds that it lacks."""
    names = [context.decoder]
    if context.decoder == OWN:
        names = [context.own_decoder or library.table("DECODER")]
        has_others = library.foreign_kinds(context.kinds or ["unknown"])
        names += [library.table("FALLBACK")] if has_others else []
    form = library.table("FORM")
    pixels = context.recipe.stages[0].params.get("pixels")
    least = (pixels, pixels) if pixels else context.plane
    return [
        Route(
            one,
            None if one.form == form else f"{one.form}_to_{form}",
            least if one.is_reduced else None,
        )
        for one in map(DECODERS.__getitem__, names)
    ]
