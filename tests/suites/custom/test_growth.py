import gc
from types import SimpleNamespace

import pytest

from cellbench.suites.custom.growth import growth_kb


@pytest.mark.parametrize("set_up", [None, int])
@pytest.mark.parametrize("size_bytes", [0, 200, 450, 5000])
def test_a_leak_counts_with_the_size_of_its_objects(size_bytes, set_up, monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)  # as in some builds of conda-forge
    kept, reporter = [None] * 5000, SimpleNamespace(still_working=int)

    def step():
        kept.pop(0)
        kept.append(bytes(size_bytes))

    try:
        found = growth_kb(step, set_up, 1e-4, reporter)
    finally:
        gc.unfreeze()
    header_bytes = 33 if size_bytes else 0
    assert found * 1e3 == pytest.approx(size_bytes + header_bytes, rel=0.1)
