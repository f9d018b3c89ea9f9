import pytest
import torch

from support.gpu_pipelines import PipelineChecks
from support.images import backend_of, context_of

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "recipe", ["PlasmaBrightness", "GaussianIllumination", "GaussianNoise", "SaltAndPepper"]
)
def test_its_maps_are_drawn_on_the_gpu(recipe):
    transform = backend_of("kornia_gpu").build_batch(context_of(recipe, device="cuda"))
    batch, host_state = torch.rand(8, 3, 64, 64, device="cuda"), torch.get_rng_state()
    assert transform(batch).is_cuda
    assert torch.equal(torch.get_rng_state(), host_state)


@pytest.mark.parametrize("implementation", ["kornia_gpu"])
class TestKornia(PipelineChecks):
    pass
