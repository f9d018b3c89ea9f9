import pytest

from support.jobs import configure_pair, measure, write

pytestmark = pytest.mark.gpu
# Each product is queued at once, and takes the device milliseconds.
PRODUCTS = """
    import os, torch
    def build(context):
        matrix, count = torch.rand(4096, 4096, device=context.device), int(os.environ["COUNT"])
        return lambda: [matrix @ matrix for _ in range(count)] and None
"""


def test_twice_the_work_on_the_device_takes_twice_the_time():
    write("bench.py", PRODUCTS)
    old, new = ({"env": {"COUNT": count}} for count in ("2", "4"))
    configure_pair(old, new, {"seeds": [1, 2, 3]}, turn_seconds=0.06, device="cuda")
    for record in (found := measure()).records:
        assert record.provenance["method"] == "turns"
        assert record.ratios["wall_time"] == pytest.approx(2, rel=0.05)
    assert found.check("wall_time").outcome == "regression"
