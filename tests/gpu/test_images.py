import pytest

from cellbench.suites.augment.libraries import LIBRARIES
from support.gpu_pipelines import PipelineChecks

pytestmark = pytest.mark.gpu
IN_OTHER_PARTS = ("kornia_gpu", "dali_gpu", "dali_cpu")


@pytest.mark.parametrize("implementation", [n for n in LIBRARIES if n not in IN_OTHER_PARTS])
class TestOtherLibraries(PipelineChecks):
    pass
