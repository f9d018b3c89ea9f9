"""The CUDA and NVML path on real hardware: pytest -m gpu. It needs no Snakemake."""

from pathlib import Path

import numpy as np
import pytest
import torch

from cellbench.core.arguments import ConfigArguments
from cellbench.core.lock import machine_lock
from cellbench.core.store import Store
from cellbench.jobs.measure import measure
from cellbench.jobs.preflight import preflight
from cellbench.jobs.request import Request, load_matrix
from cellbench.jobs.run_folder import RunFolder
from cellbench.jobs.validate import validate
from cellbench.suites.augment.data.photographs import open_photograph
from cellbench.suites.augment.libraries import LIBRARIES
from cellbench.suites.augment.loader import open_batches
from support.images import backend_of, context_of, file_of

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"),
]


@pytest.fixture(params=LIBRARIES)
def implementation(request):
    pytest.importorskip(f"cellbench.suites.augment.backends.{LIBRARIES[request.param].name}")
    return request.param


def test_a_cell_is_measured_on_the_gpu_with_its_memory(implementation):
    rgb = f"rgb={{implementations: {implementation}, recipes: Rotate, seeds: 1, limit: 64}}"
    matrix = load_matrix(ConfigArguments((), ("device=cuda", rgb)))
    run, [cell] = RunFolder(Path("run")), matrix.cells()
    request = Request.of(matrix, [], with_matrix=True)
    validate(request, run)
    with machine_lock(exclusive=False) as lock:
        preflight(request, run, lock, is_target=True)
    measure(run, cell)
    record = Store(Path("results")).read(cell)
    assert record.gates["shape"] == {
        "passed": True,
        "detail": "32×3×224×224 float16 on cuda, finite",
    }
    uuids = [torch.cuda.get_device_properties(n).uuid for n in range(torch.cuda.device_count())]
    assert record.provenance["machine"]["gpu_uuid"][4:] in map(str, uuids)
    assert record.metrics["peak_device_memory_over_idle"]["value"] > 9  # one output batch
    own = record.metrics["peak_gpu_memory"]
    # A container may hide its processes from NVML. The cell must then say so.
    assert own["value"] > 9 if own["value"] else "peak_gpu_memory is missing" in str(record.reasons)


def test_every_pair_passes_its_preflight_on_the_gpu(implementation):
    rgb = f"rgb={{implementations: {implementation}, recipes: all, limit: 64}}"
    matrix = load_matrix(ConfigArguments((), ("device=cuda", rgb)))
    run = RunFolder(Path("run"))
    with machine_lock(exclusive=False) as lock:
        preflight(Request.of(matrix, [], with_matrix=True), run, lock, is_target=True)
    assert run.preflight_file.read_text().strip() == "[]"


def test_the_gpu_gives_the_right_pixels(implementation):
    photo = open_photograph("coffee.png").resize((64, 64))
    context = context_of("HorizontalFlip", device="cuda")
    [output] = next(open_batches(backend_of(implementation), context, [file_of(photo)]))
    expected = (np.asarray(photo)[:, ::-1] / 255 - context.mean) / context.std
    assert output.is_cuda
    assert np.abs(output.permute(1, 2, 0).cpu().numpy() - expected).max() < 0.02
