"""Reported throughput against the truth. Target: within 2% under the steady-state rule."""

from workflow_runs import measure_known_cost

SAMPLE_SECONDS = 0.05
SEEDS = [1, 2, 3]
STALLS = ["none", "worker", "consumer"]
CASES = [
    *(("steady", {"workers": workers}) for workers in (1, 2, 4, 15)),
    ("1 + 32", {"workers": 15, "warmup_batches": 1, "measured_batches": 32}),
]

print("| Window | Workers | No stall | A worker stalls | The consumer stalls |")
print("|---|---|---|---|---|")
for window, settings in CASES:
    records = measure_known_cost(SAMPLE_SECONDS, STALLS, seeds=SEEDS, batch=4, size=32, **settings)
    truth = settings["workers"] / SAMPLE_SECONDS
    errors = [
        ", ".join(
            f"{record['metrics']['throughput']['value'] / truth - 1:+.1%}"
            for record in records
            if record["cell"]["implementation"] == stall
        )
        for stall in STALLS
    ]
    print("|", " | ".join([window, str(settings["workers"]), *errors]), "|", flush=True)
