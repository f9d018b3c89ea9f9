"""A differential flame graph: the candidate's time, coloured by what each function has added."""

from dataclasses import dataclass, field

from cellbench.analysis.explanations import profiles_of, weighted
from cellbench.analysis.results import FamilyResults
from cellbench.core.verdict import benchmark_name

_NARROWEST = 0.004
_DEEPEST = 24
_MOST_GRAPHS = 8


@dataclass
class _Node:
    before_ms: float = 0
    after_ms: float = 0
    children: dict[tuple[str, str], "_Node"] = field(default_factory=dict)


@dataclass(frozen=True)
class Box:
    depth: int
    left: float  # as a share of the whole
    width: float
    function: str
    file: str
    before_ms: float
    after_ms: float
    heat: float  # from −1 to 1: what it has added, against all that the step has


def flame_graphs(results: FamilyResults) -> dict[str, list[Box]]:
    """For each benchmark that is slower, and has its profiles."""
    stored = results.current
    graphs: dict[str, list[Box]] = {}
    for check in (check for check in results.comparisons if check.suspects):
        pairs = (one for one in stored.values() if benchmark_name(one.cell) == check.benchmark)
        found = ((pair, profiles_of(pair, stored)) for pair in pairs)
        pair, profiles = next((pair, own) for pair, own in found if not isinstance(own, str))
        if (name := check.title or check.benchmark) not in graphs and len(graphs) < _MOST_GRAPHS:
            root = _Node()
            for side, stacks in zip(
                ("before_ms", "after_ms"), weighted(profiles, check, pair), strict=True
            ):
                for stack, milliseconds in stacks.items():
                    path = [root]
                    for frame in stack[:_DEEPEST]:
                        path.append(
                            path[-1].children.setdefault((frame.function, frame.file), _Node())
                        )
                    for node in path:
                        setattr(node, side, getattr(node, side) + milliseconds)
            graphs[name] = _lay_out(root, root, 0, 0)
    return graphs


def _lay_out(node: _Node, root: _Node, depth: int, left: float) -> list[Box]:
    boxes = []
    for (function, file), child in sorted(node.children.items()):
        width = child.after_ms / root.after_ms
        if width >= _NARROWEST:
            heat = max(
                -1, min(1, (child.after_ms - child.before_ms) / (root.after_ms - root.before_ms))
            )
            boxes.append(
                Box(depth, left, width, function, file, child.before_ms, child.after_ms, heat)
            )
            boxes += _lay_out(child, root, depth + 1, left)
        left += width
    return boxes
