import pytest

from cellbench.suites.augment.modalities import MODALITIES
from support.on_gpu import preflight_faults, request_of

pytestmark = pytest.mark.gpu
ROWS = [
    (family, name)
    for family in ("9ch", "video", "volume")
    for name, library in MODALITIES[family].libraries.items()
    if library.on_device
]


@pytest.mark.parametrize(("family", "implementation"), ROWS)
def test_every_recipe_passes_its_preflight(family, implementation):
    settings = {"implementations": implementation, "recipes": "all", "limit": 4}
    assert preflight_faults(request_of(family, settings)) == []
