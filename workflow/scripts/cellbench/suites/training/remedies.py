"""The remedies for a step. A trial runs the very lines that are advised."""

from collections.abc import Iterable

AUTOCAST, COMPILE, FUSED = "autocast", "compile", "fused_optimizer"
# In the order in which they are tried and applied: compiling takes longest, and must see the rest.
_LINES = {
    FUSED: ["for group in optimizer.param_groups: group.update(fused=True, foreach=False)"],
    "channels_last": ["model.to(memory_format=torch.channels_last)"],
    AUTOCAST: [
        "from torch.utils._pytree import tree_map",
        "widen = lambda x: x.float() if getattr(x, 'dtype', None) == torch.bfloat16 else x",
        "model.forward = torch.autocast('{device}', torch.bfloat16)(model.forward)",
        "model.register_forward_hook(lambda _, __, output: tree_map(widen, output))",
    ],
    # With torch's own random numbers, dropout draws what it would have drawn.
    COMPILE: ["model.compile(options=dict(fallback_random=True))"],
}
REMEDIES = tuple(_LINES)


def lines_of(names: Iterable[str], device: str) -> list[str]:
    chosen = {*names}
    return [
        line.format(device=device) for name in REMEDIES if name in chosen for line in _LINES[name]
    ]
