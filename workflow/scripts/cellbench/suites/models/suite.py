"""What the suite registers."""

from functools import partial
from pathlib import Path

from cellbench.core.metrics import Metric
from cellbench.plan.suites import Suite
from cellbench.suites.jax_entry import JaxEntry
from cellbench.suites.models.family import CnnFamily, DenseFamily, LstmFamily, TransformerFamily
from cellbench.suites.models.gates import pair_gates
from cellbench.suites.models.rows import DriverEntry
from cellbench.suites.models.studies.names import study_of

_score = partial(Metric, is_judged=False, is_pooled=False)

SUITE = Suite(
    {kind.kind: kind for kind in (DenseFamily, CnnFamily, TransformerFamily, LstmFamily)},
    Path(__file__).with_name("defaults.yaml"),
    metrics={
        "test_accuracy": Metric(
            "fraction", True, "Test accuracy", "accuracy", is_plotted=False, is_judged=False
        ),
        "startup_time": Metric("ms", False, "time to the first prediction", is_pooled=False),
        "deployment_size": Metric("MB", False, "size of the deployment", is_pooled=False),
        "accuracy": _score("%", True, "accuracy"),
        "top1": _score("%", True, "top-1 accuracy"),
        "rmse": _score("target units", False, "RMSE"),
        "bleu": _score("SacreBLEU", True, "BLEU"),
    },
    timing="After {warmup} untimed pass(es) over the data, {timed} were timed.",
    report="cellbench.suites.models.report:ModelReport",
    entries={"jax": JaxEntry, "driver": DriverEntry, "opennn": DriverEntry},
    has_own_code=lambda cell: bool(study_of(cell.recipe)),
    pair_gates=pair_gates,
    topic="How do training engines compare?",
    usage="snakemake --cores 1 --configfile config/models.yaml",
)
