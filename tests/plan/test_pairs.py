from pathlib import Path

import pytest

from cellbench.config.arguments import ConfigArguments
from cellbench.core.errors import BadInput
from cellbench.plan.request import load_matrix


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (
            "{family: dense, baseline: old, candidate: jax}\n"
            "implementations: {old: {backend: jax, recipes: [train-fp23]}}",
            "unknown recipe 'train-fp23'",
        ),
        (
            "{family: rgb, baseline: old, candidate: pillow_cpu}\n"
            "implementations: {old: {backend: pillow_cpu, recipes: [Resise]}}",
            "unknown recipe 'Resise'",
        ),
        (
            "{family: dense, baseline: torch, candidate: jx}",
            "line 2: compare.candidate: unknown implementation 'jx'",
        ),
        ("{family: dense, baseline: torch, candidate: jax, tolerance: 5}", "for 5% write 0.05"),
        (
            "{family: dense, baseline: torch, candidate: jax, tolerance: {tput: 0.1}}",
            "unknown metric 'tput'",
        ),
        ("{family: custom, baseline: python, candidate: python}", "names no function"),
    ],
)
def test_a_comparison_that_cannot_work_is_refused(entry, message):
    Path("my.yaml").write_text(f"compare:\n  - {entry}\n")
    with pytest.raises(BadInput, match=message):
        load_matrix(ConfigArguments((Path("my.yaml"),))).cells()
