import pytest

from cellbench.suites.augment.libraries import LIBRARIES
from support.gpu_pipelines import PipelineChecks
from support.on_gpu import measured, request_of, value_of

pytestmark = pytest.mark.gpu
IN_OTHER_PARTS = ("kornia_gpu", "dali_gpu", "dali_cpu")


@pytest.mark.parametrize("implementation", [n for n in LIBRARIES if n not in IN_OTHER_PARTS])
class TestOtherLibraries(PipelineChecks):
    pass


@pytest.mark.parametrize("step", [{}, {"compile": True, "autocast": True, "dtype": "float16"}])
def test_a_row_feeds_a_training_step_on_the_device(step):
    rgb = {"implementations": "torchvision_cpu", "recipes": "TrainFlip", "seeds": 1, "limit": 64}
    record = measured(request_of("rgb", {**rgb, "consumer": "resnet18", **step}))
    assert 0 < value_of(record, "share_of_step") < 1.1
