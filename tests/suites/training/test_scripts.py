"""Real scripts, through the jobs of a run. Steps sleep, so that their cost is known."""

from pathlib import Path

import pytest

from support import jobs
from support.training import HEAD, measure, own_python  # noqa: F401

pytestmark = pytest.mark.heavy

LOOP = "for batch in loader: step()\n"


def samples_in_a_batch(record):
    return record.samples["sample_count"] / record.samples["batch_count"]


def files():
    own = (p for p in Path().rglob("*") if p.parts[0] not in ("results", "cache", "machine.lock"))
    return {str(path): path.is_file() and path.read_bytes() for path in own}


def test_the_training_loader_is_found_among_several_and_its_samples_are_counted():
    record = measure("""
        class Box:
            def __init__(self, samples): self.samples = samples
        statistics = DataLoader(range(900), batch_size=3, shuffle=True)
        loader = DataLoader(range(30), batch_size=5, collate_fn=Box, num_workers=1)
        for batch in statistics: pass
        next(iter(statistics))
        while True:
            for batch in loader: step()
    """).record
    assert record.provenance["loader"]["label"].startswith("loader 2 (range, made at train.py:")
    assert samples_in_a_batch(record) == 5 and record.samples["batch_count"] >= 10 > 30 / 5
    assert record.metrics["throughput"]["value"] < 5 / 0.004
    assert record.spec.subject["libraries"]["torch"]
    assert not jobs.stale()


def test_a_loader_is_named_by_its_variable():
    script = """
        loader, other = DataLoader(range(900), 3), DataLoader(range(900), 9)
        for batch in other: time.sleep(0.004)
        for batch in loader: step()
    """
    assert samples_in_a_batch(measure(script, recipe={"loader": "other"}).record) == 9
    [failure] = measure(script, ["step"], recipe={"loader": "others"}).failures
    assert "no loader that it trains on is named 'others'. It iterated: loader 2" in failure


def test_with_no_backward_pass_the_shuffled_loader_is_taken_and_that_is_said():
    jobs.write(
        "plain.py",
        """
        import time
        from torch.utils.data import DataLoader
        check, loader = DataLoader(range(90), 9), DataLoader(range(90), 3, shuffle=True)
        for batch in check: pass
        for batch in loader: time.sleep(0.004)
        """,
    )
    record = measure("", command="PYTHONPATH=. python plain.py").record
    assert samples_in_a_batch(record) == 3 and "no backward pass was seen" in record.notes[0]


def test_no_file_of_the_users_changes_whichever_way_the_script_saves():
    for name in ("last.pt", "log.txt", "old/model.pt", "best.safetensors", "traced.pt"):
        jobs.write(name, "real")
    script = """
        import pathlib, pickle, shutil, numpy, safetensors.torch
        shutil.rmtree("old"); os.mkdir("old"); os.makedirs("runs/1")
        log, loader = open("log.txt", "w"), DataLoader(range(60), 10)
        traced = torch.jit.trace(torch.nn.ReLU(), torch.ones(1))
        for epoch in range(999):
            for _, batch in zip(range(len(loader)), loader):  # as a trainer counts its steps
                step()
                print("loss", file=log, flush=True)
                torch.save(weight, "new.pt"); os.replace("new.pt", "last.pt")
                assert torch.load("last.pt") == 1
            os.mkdir("staged"); numpy.save("staged/w.npy", [7]); os.rename("staged", f"at{epoch}")
            assert numpy.load(f"at{epoch}/w.npy") == 7
            shutil.copy2("last.pt", "old/model.pt")
            os.rename("log.txt", "earlier.txt"); open("log.txt", "a").close()
            pathlib.Path("state").write_bytes(pickle.dumps(1))
            safetensors.torch.save_file({"w": weight}, "best.safetensors")
            traced.save("traced.pt")
            os.remove("last.pt")
    """
    before = files()
    assert measure(script, ["step"], "python train.py; echo after > last.pt").record
    assert {k: v for k, v in files().items() if k not in ("train.py", "my.yaml")} == before


def test_a_correct_script_runs_as_it_would_without_the_guard():
    Path("locks").mkdir()
    script = f"""
        import filelock, pickle
        with filelock.FileLock("locks/x.lock"): pickle.dumps(os.stat)
        loader = DataLoader(range(99))
        {LOOP}"""
    assert measure(script).record and not [*Path("locks").iterdir()]


@pytest.mark.slow
def test_data_that_is_first_read_in_training_is_an_input_and_is_watched_for_one_seed():
    jobs.write("late.txt", "1")
    jobs.write("starts", "")
    script = """
        import ctypes
        print(file=open("starts", "a"), flush=True)
        for count, batch in enumerate(DataLoader(range(99))):
            step()
            if count > 0: os.close(ctypes.CDLL(None).open(b"late.txt", 0))
    """
    assert len(measure(script, seeds=[1, 2, 3], allow_write="starts").records) == 3
    assert Path("starts").read_text() == "\n" * (3 + 1) and not jobs.stale()
    jobs.write("late.txt", "22")
    assert jobs.stale() == ["stale: it read late.txt, which has changed"] * 3


def test_behind_a_shell_wrapper_only_what_the_script_reads_counts():
    for name in ("data/rows", "out/old.pt"):
        jobs.write(name, "1")
    jobs.write("train.sh", "rm -rf out; echo > log; python train.py")
    script = f"import torchvision; open('data/rows'); loader = DataLoader(range(99))\n{LOOP}"
    assert measure(script, command="sh train.sh").record
    for name in ("data/rows", "out/new.pt", "plot.py"):
        jobs.write(name, "1")
    assert not jobs.stale()
    jobs.write("data/rows", "2")
    assert jobs.stale() == ["stale: it read data/rows, which has changed"]


def test_batches_whose_samples_cannot_be_counted_are_counted_as_batches():
    record = measure("""
        class Stream(IterableDataset):
            def __iter__(self): return iter([[torch.ones(2), torch.ones(3)]] * 7)
        while True:
            for batch in DataLoader(Stream(), None): step()
    """).record
    assert record.counts == "batches" and samples_in_a_batch(record) == 1
    assert record.provenance["loader"]["batches_in_an_epoch"] == 7


def stages_of(script):
    """The largest first."""
    from cellbench.suites.training.stages import shares
    from cellbench.worker.sampling import stacks_from_json

    profile = measure(script, ["loader"]).record.samples["profile"]
    return [*shares(stacks_from_json(profile))]


@pytest.mark.slow
def test_the_profile_names_a_transform_and_not_the_helper_that_it_shares():
    script = """
        def wait(seconds): time.sleep(seconds)
        class Slow:
            def __call__(self, x): wait(0.03)
        def quick(x): wait(0.005)
        class Data(Dataset):
            def __len__(self): return 99
            def __getitem__(self, index): return self.prepare(index)
            def prepare(self, index): Slow()(index); quick(index); return index
        loader = DataLoader(Data(), 1, num_workers=2)
        for batch in loader: step()
    """
    assert stages_of(script)[:2] == ["Slow", "quick"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "pipeline", "name"),
    [
        ("torchvision.transforms.v2", "L.Compose([L.GaussianBlur(41)])(x)", "GaussianBlur"),
        ("torchvision.transforms.v2", "L.Compose([L.RandomEqualize(1)])(x)", "RandomEqualize"),
        ("albumentations", "L.Compose([L.MedianBlur((9, 9), p=1)])(image=array)", "MedianBlur"),
        ("kornia.augmentation", "L.RandomBoxBlur((41, 41), p=1)(x)", "RandomBoxBlur"),
        ("monai.transforms", "L.Compose([L.GaussianSmooth(9)])(x)", "GaussianSmooth"),
        ("torchio", "L.Compose([L.RandomBlur((9, 9))])(x[None])", "RandomBlur"),
    ],
)
def test_the_profile_names_a_library_s_transform_and_not_its_base_class(library, pipeline, name):
    made, _, arguments = pipeline.rpartition("(")
    script = f"""
        os.environ.update(ALBUMENTATIONS_OFFLINE="1", ALBUMENTATIONS_NO_TELEMETRY="1")
        import {library} as L
        x, transform = torch.rand(3, 384, 384), {made}
        array = (x * 255).byte().permute(1, 2, 0).contiguous().numpy()
        class Data(Dataset):
            def __len__(self): return 99
            def __getitem__(self, index): transform({arguments}; return index
        for batch in DataLoader(Data(), 1): step()
    """
    assert stages_of(script)[0] == name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "command", "words"),
    [
        ("1 / 0", "python train.py", "exit status 1: ZeroDivisionError: division by zero"),
        ("input('Go on? ')", "python train.py", "asks for input ('Go on?')"),
        ("", "python train.py", "has taken no training step in torch"),
        (
            f"loader = DataLoader(range(4), 2)\n{LOOP}",
            "python train.py",
            "too few steps for a steady window: 2",
        ),
        (
            "for _, batch in zip(range(6), DataLoader(range(99))): step()",
            "python train.py",
            "too few steps for a steady window: 5",
        ),
        (
            "assert not hasattr(torch.autograd.backward, '__wrapped__'), 'hooked'",
            "python train.py",
            "hooked. It does not when it is not timed, so the fault is cellbench's",
        ),
        ("time.sleep(99)", "python -E train.py", "cannot step in"),
    ],
)
def test_a_script_that_cannot_be_measured_gets_one_message(script, command, words):
    first, second = measure(script, ["together", "step"], command).failures
    assert words in first and second == f"not tried, after: {first}"


def test_the_scripts_threads_are_left_as_the_user_had_them(monkeypatch):
    monkeypatch.setenv("CELLBENCH_OWN_THREADS", '{"MKL_NUM_THREADS": "1"}')
    monkeypatch.setenv("OMP_NUM_THREADS", "7")  # as Snakemake sets it
    script = "assert 'OMP_NUM_THREADS' not in os.environ and os.environ['MKL_NUM_THREADS'] == '1'"
    record = measure(f"{script}\nloader = DataLoader(range(99))\n{LOOP}").record
    assert record.spec.work["settings"]["thread_variables"] == {"MKL_NUM_THREADS": "1"}


@pytest.mark.slow
@pytest.mark.parametrize("batches", ["DataLoader(range(99))", "range(99)"])
def test_a_pair_runs_each_sides_own_script_and_has_a_ratio_only_in_one_unit(batches):
    jobs.write("main/train.py", f"{HEAD}for batch in DataLoader(range(99)): step(0.002)")
    shared = {
        "families": [],
        "implementations": {"before": {"backend": "together", "source": "main"}},
        "compare": [{"family": "training", "baseline": "before", "candidate": "together"}],
    }
    record = measure(f"for batch in {batches}: step(0.05)", shared=shared).record
    if "DataLoader" in batches:
        assert record.ratios["throughput"] < 0.5
    else:
        assert "throughput" not in record.ratios
        assert record.sides["candidate"]["metrics"]["throughput"]["unit"] == "steps/s"


def test_a_jax_step_is_waited_for():
    jobs.write(
        "bench.py",
        """
        import time, jax, numpy
        def build(context):
            slow = lambda x: jax.pure_callback(lambda x: time.sleep(0.02) or x, x, x)
            return [numpy.ones((6, 2), "float32")] * 9, jax.jit(slow)
        """,
    )
    record = measure("", ["step"], recipes={"mine": "bench.py:build"}).record
    assert samples_in_a_batch(record) == 6 and record.metrics["throughput"]["value"] < 6 / 0.018
