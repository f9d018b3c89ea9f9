"""A family's answer in a sentence, with how sure it is."""

import math
from dataclasses import dataclass

from cellbench.analysis.ranking import Contest


@dataclass(frozen=True)
class Answer:
    subject: str  # such as a recipe and its batch; empty for the whole family
    sentence: str
    is_diagnostic: bool = False


def describe_lead(contest: Contest) -> str:
    """A row is called fastest only where its interval says so."""
    (first, _), *others = contest.places.items()
    if not others:
        return f"{first} is the only row that is ranked."
    second, behind = others[0]
    lead = f"{1 / behind.ratio:.2f}×"
    if math.isnan(behind.low):
        return f"{first} reads {lead} the speed of {second}, but one seed cannot tell them apart."
    if len(contest.tied) == 1:
        interval = f"{1 / behind.high:.2f}–{1 / behind.low:.2f}"
        return f"{first} is fastest, at {lead} ({interval}) the speed of {second}."
    *most, last = contest.tied
    rival = contest.places[contest.tied[1]]
    return (
        f"{', '.join(most)} and {last} cannot be told apart: {first} runs at "
        f"{1 / rival.high:.2f}× to {1 / rival.low:.2f}× the speed of {contest.tied[1]}."
    )
