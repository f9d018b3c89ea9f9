"""What every `rgb` row must do on a GPU. A part inherits it, and gives the `implementation`."""

import numpy as np
import torch

from cellbench.suites.augment.data.photographs import open_photograph
from cellbench.suites.augment.loader import open_batches
from support.images import backend_of, context_of, file_of
from support.on_gpu import measured, preflight_faults, request_of, value_of


class PipelineChecks:
    def test_every_recipe_passes_its_preflight(self, implementation):
        rgb = {"implementations": implementation, "recipes": "all", "limit": 64}
        assert preflight_faults(request_of("rgb", rgb, timeout_seconds=300)) == []

    def test_a_cell_is_measured_with_its_memory(self, implementation):
        rgb = {"implementations": implementation, "recipes": "Rotate", "seeds": 1, "limit": 64}
        record = measured(request_of("rgb", rgb))
        assert record.gates["shape"]["detail"] == "32×3×224×224 float32 on cuda, finite"
        uuids = [torch.cuda.get_device_properties(n).uuid for n in range(torch.cuda.device_count())]
        assert record.provenance["machine"]["gpu_uuid"][4:] in map(str, uuids)
        assert value_of(record, "peak_device_memory_over_idle") > 9  # one output batch
        # A container may hide its processes from NVML. The cell must then say so.
        own = record.metrics["peak_gpu_memory"]["value"]
        assert own > 9 if own else "peak_gpu_memory is missing" in str(record.reasons)

    def test_the_pixels_are_right(self, implementation):
        photo = open_photograph("coffee.png").resize((64, 64))
        context = context_of("HorizontalFlip", device="cuda")
        [output] = next(open_batches(backend_of(implementation), context, [file_of(photo)]))
        expected = (np.asarray(photo)[:, ::-1] / 255 - context.mean) / context.std
        assert output.is_cuda
        assert np.abs(output.permute(1, 2, 0).cpu().numpy() - expected).max() < 0.02
