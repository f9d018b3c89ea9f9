"""The rule for a slow first call, on given times."""

from types import SimpleNamespace

import pytest

from cellbench.suites.custom import first_call
from cellbench.suites.custom.first_call import FirstCall


@pytest.mark.parametrize(
    ("step_us", "limit_us", "modules"),
    [
        (4, 4 + 250, {}),
        (1000, 5 * 1000, {}),
        (0.5, 0.5 + 250, {"torch": None}),
    ],
)
def test_it_is_slow_from_five_times_the_rest_and_a_quarter_of_a_millisecond_more(
    monkeypatch, step_us, limit_us, modules
):
    monkeypatch.setattr(first_call, "sys", SimpleNamespace(modules=modules))
    below, above = (FirstCall(1, (limit_us + off) / 1e6) for off in (-1, 1))
    assert below.objection(step_us / 1e6) is None
    assert "its first call took 1,000 ms" in above.objection(step_us / 1e6)


def test_beside_a_compiler_a_step_as_long_as_a_kernel_is_not_marked(monkeypatch):
    monkeypatch.setattr(first_call, "sys", SimpleNamespace(modules={"jax": None}))
    assert FirstCall(1, 1).objection(2e-6) is None
