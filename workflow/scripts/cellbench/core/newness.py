"""Whether a baseline failed only because the benchmark uses what the candidate added.

That is the one failure which may pass. It is told from the error's text, which is all that
crosses a loader's worker or a preflight, and all that a stored cell has.
"""

import re
from collections.abc import Collection
from types import ModuleType

from cellbench.core.spec import Json

_LACKS = re.compile(
    r"(?:No module named '|cannot import name '\w+' from '|module '(?=[\w.]+' has no attribute)"
    r"|\(a class of )(\w+)"
)
_OWN_FAULT = " (needed by that package itself)"


def whose(error: BaseException) -> str:
    """What a missing name's error leaves unsaid, to follow its text."""
    said, module = "", error.name if isinstance(error, ImportError) else None
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        module = error.obj.__name__
    elif isinstance(error, AttributeError) and error.obj is not None:
        module = (error.obj if isinstance(error.obj, type) else type(error.obj)).__module__
        said = f" (a class of {module})"
    asker, trace = "", error.__traceback__
    while trace:
        name, code = trace.tb_frame.f_globals.get("__name__", ""), trace.tb_frame.f_code
        if code.co_name == "__getattr__":  # it answers for its caller
            break
        asker, trace = asker if "importlib" in name else name, trace.tb_next
    is_own = module and module.partition(".")[0] == asker.partition(".")[0]
    return said + (_OWN_FAULT if is_own else "")


def lacking_package(failure: str) -> str | None:
    """The top-level package in which a module or an attribute was missed."""
    match = _LACKS.search(failure)
    return match[1] if match and _OWN_FAULT not in failure else None


def is_compared(package: str, aliases: Collection[str], baseline: Json, candidate: Json) -> bool:
    """Given both subjects, and the names under which the package is installed.

    Where the user's own code differs, that is what is compared, and the rest are dependencies.
    """
    names = {package, package.lower().replace("_", "-"), *aliases}
    for kind in ("sources", "libraries"):
        before, after = baseline.get(kind, {}), candidate.get(kind, {})
        # A library that the baseline does not have at all is a missing dependency.
        if changed := [key for key in before if after.get(key, before[key]) != before[key]]:
            return any(key in names or re.split(r"[/.]", key)[0] == package for key in changed)
    return False
