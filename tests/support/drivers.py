"""Small real programs that speak the driver protocol, well or badly."""

import sys
import textwrap

# dense with hidden 4 and one layer: 28 × 4 + 4 + 4 + 1.
PARAMETERS = 121
DENSE = {
    "data": "sample",
    "samples": 1024,
    "hidden": 4,
    "layers": 1,
    "recipes": ["train-fp32"],
    "seeds": [0],
    "batch": [8],
    "epochs": 1,
    "repeats": 1,
}
_DRIVER = """#!{python} -S
import os, signal, sys, time
mode, device, batch = sys.argv[1], sys.argv[-2], int(sys.argv[-6])
seconds, status = 0.05, 0
fields = dict(mode=mode, device=device, parameters={parameters}, RESULT="OK")
rate, accuracy = f"batch_{{batch}}_samples_per_sec", f"batch_{{batch}}_test_accuracy"
fields.update({{rate: 1000, accuracy: 0.9}})
{code}
start = time.time()
time.sleep(seconds)
fields.setdefault("TIMED_START_UNIX", start)
fields.setdefault("TIMED_END_UNIX", time.time())
print(*(f"{{name}}={{value}}" for name, value in fields.items() if value is not None))
sys.exit(status)
"""


def write_driver(path, code=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    code = textwrap.dedent(code)
    path.write_text(_DRIVER.format(python=sys.executable, parameters=PARAMETERS, code=code))
    path.chmod(0o755)
    return path


def configure_drivers(project, drivers, dense=None, **shared):
    """`drivers` gives, by name, the lines that change how each behaves."""
    for name, code in drivers.items():
        write_driver(project.root / "my drivers" / name, code)
    project.configure(
        implementations={n: {"backend": "driver", "binary": f"my drivers/{n}"} for n in drivers},
        dense={**DENSE, "implementations": list(drivers), **(dense or {})},
        **{"families": ["dense"], **shared},
    )


def dense_path(engine, recipe="train-fp32", seed=0, batch=8):
    return f"results/dense/{engine}/{recipe}/seed{seed}/batch{batch}.json"


_APPLICATION = """#!{python} -S
import json, time
main_ns = time.monotonic_ns()
told = dict(device="cpu", precision="fp32", parameters=20353, output_values=2, first=0.5)
{code}
print("STARTUP_READY", json.dumps({{"main_ns": main_ns, "ready_ns": time.monotonic_ns(), **told}}))
"""


def write_application(path, code=""):
    path.write_text(_APPLICATION.format(python=sys.executable, code=code))
    path.chmod(0o755)
    return path


_TRAINER = """#!{python} -S
import array, json, sys
told = dict(model="dense", seed=int(sys.argv[5]), epochs=1, device="cpu", precision="fp32")
told |= dict(train_samples=100, test_samples=100, parameters={parameters})
predictions, history = [1.0] * 100, "epoch,loss\\n1,0.7"
{code}
with open(sys.argv[2] + "/predictions.bin", "wb") as file:
    array.array("f", predictions).tofile(file)
for name, text in ("history.csv", history), ("driver.json", json.dumps(told)):
    with open(f"{{sys.argv[2]}}/{{name}}", "w") as file:
        file.write(text)
"""


def write_trainer(path, code=""):
    path.write_text(_TRAINER.format(python=sys.executable, parameters=PARAMETERS, code=code))
    path.chmod(0o755)
    return path


# Lines for a driver.
USES_GPU = """
open("processes", "w").write(f"0 {os.getpid()} {2**28}")
import atexit; atexit.register(os.remove, "processes")
"""
WAITS = "open('started', 'w').close(); time.sleep(600)"
