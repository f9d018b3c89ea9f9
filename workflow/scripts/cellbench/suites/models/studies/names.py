"""Studies: cells that measure something other than speed, and are always diagnostic."""

STUDIES = ("startup", "deployment", "quality")


def study_of(recipe: str) -> str:
    """In a suite that has studies. Empty for any other recipe."""
    name = recipe.partition("-")[0]
    return name if name in STUDIES else ""
