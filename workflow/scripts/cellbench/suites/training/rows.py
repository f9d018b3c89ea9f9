"""The names of the rows. One that tries other settings has them in its name."""

import re

from cellbench.suite import Json
from cellbench.suites.training.remedies import REMEDIES

ROWS = (LOADER, STEP, TOGETHER) = ("loader", "step", "together")
FED_SHARE = 0.95  # of the step's rate, above which the loader is not the limit
_NUMBER = r"(0|[1-9][0-9]{0,3})"
_TUNED = re.compile(
    rf"workers{_NUMBER}-prefetch(?!0){_NUMBER}-threads(?!0){_NUMBER}(-pinned)?(-persistent)?"
    + "".join(f"(?P<{name}>-{name})?" for name in REMEDIES)
)


def name_of(settings: Json) -> str:
    name = "workers{num_workers}-prefetch{prefetch_factor}-threads{threads}".format(**settings)
    flags = {"-pinned": settings["pin_memory"], "-persistent": settings["persistent_workers"]}
    flags |= {f"-{remedy}": settings.get(remedy) for remedy in REMEDIES}
    return name + "".join(flag for flag, is_set in flags.items() if is_set)


def settings_in(name: str) -> Json | None:
    if not (match := _TUNED.fullmatch(name)):
        return None
    return {
        "num_workers": int(match[1]),
        "prefetch_factor": int(match[2]),
        "pin_memory": bool(match[4]),
        "persistent_workers": bool(match[5]),
        "threads": int(match[3]),
        **{remedy: True for remedy in REMEDIES if match[remedy]},
    }
