import pytest

from support.gpu_pipelines import PipelineChecks

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("implementation", ["dali_gpu", "dali_cpu"])
class TestDali(PipelineChecks):
    pass
