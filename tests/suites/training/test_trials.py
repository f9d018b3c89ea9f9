"""A trial changes the script as its advice would, and shows whether the same is still learned."""

import pytest

from cellbench.suites.training.trials import objection
from support import jobs
from support.training import configure, own_python, trial  # noqa: F401

pytestmark = pytest.mark.heavy

PLAIN = "workers0-prefetch2-threads1"
NET = """
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer, self.drop = torch.nn.Conv2d(2, 2, 3), torch.nn.Dropout()
        def forward(self, x):
            x = self.layer(x + SHIFT) - self.layer(x * 0 + SHIFT)
            told.update(dtype=x.dtype, is_compiled=torch.compiler.is_compiling())
            return self.drop(x)
    told, net = {}, Net()
    optimizer = torch.optim.AdamW(net.parameters())
    for count, batch in enumerate(DataLoader(IMAGES, 8, shuffle=True)):
        optimizer.zero_grad(); net(batch).pow(2).mean().backward(); optimizer.step()
        told.update(optimizer.param_groups[0], is_plain=net.layer.weight.is_contiguous())
        facts = [told[key] for key in ("dtype", "is_compiled", "fused", "is_plain")]
        if count == 2: print("TOLD", *facts, flush=True)
"""


def with_net(shift=0, images="torch.randn(999, 2, 8, 8)"):
    configure(NET.replace("SHIFT", str(shift)).replace("IMAGES", images))
    return trial(PLAIN)


def told(record):
    log = jobs.request().matrix.store.log_path(record.cell).read_text()
    return log.partition("TOLD ")[2].splitlines()[0]


@pytest.mark.slow
def test_the_remedies_reach_the_model_and_keep_its_losses():
    plain = with_net()
    assert plain.samples["models"] == ["Net"] and told(plain) == "torch.float32 False None True"
    assert plain.samples["remedies"] == ["fused_optimizer", "channels_last", "autocast", "compile"]
    treated = trial(f"{PLAIN}-fused_optimizer-channels_last-autocast")
    assert told(treated) == "torch.bfloat16 False True False"
    assert treated.samples["losses"] != plain.samples["losses"]
    assert objection(treated, [plain, treated]) is None


@pytest.mark.slow
def test_a_compiled_model_draws_the_same_dropout():
    plain, compiled = with_net(), trial(f"{PLAIN}-compile")
    assert told(compiled) == "torch.float32 True None True"
    assert compiled.samples["losses"] == pytest.approx(plain.samples["losses"], rel=1e-4)


def test_compiling_ends_with_the_budget():
    stuck = "torch.nn.Module.compile = lambda *_, **__: net.register_forward_hook(wait)"
    script = NET.replace("SHIFT", "0").replace("IMAGES", "torch.randn(999, 2, 8, 8)")
    configure(f"\n    wait = lambda *_: time.sleep(999)\n    {stuck}{script}", tune_seconds=1)
    with pytest.raises(pytest.fail.Exception, match="compiling takes longer than tune_seconds"):
        trial(f"{PLAIN}-compile")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"shift": 3000}, "autocast changes the losses by"),  # bf16 has eight bits
        ({"images": "torch.randn(999, 2, 8, 8) + time.time() % 1"}, "cannot be checked"),
    ],
)
def test_a_remedy_without_the_scripts_own_losses_is_refused(change, words):
    trials = [with_net(**change), trial(f"{PLAIN}-autocast")]
    assert words in objection(trials[1], trials)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("samples", "words"),
    [
        ("range(60)", "an epoch gives 120 samples in place of 60"),
        ("iter(lambda: time.sleep(0.001) or time.time(), 0)", "never asks which worker"),
        ("range(60)[info.id :: info.num_workers] if info else range(60)", None),
    ],
)
def test_an_iterable_data_set_that_repeats_with_more_workers_is_named(samples, words):
    asks = "info = torch.utils.data.get_worker_info()" if "info" in samples else "pass"
    configure(f"""
        class Stream(IterableDataset):
            def __iter__(self):
                {asks}
                return iter({samples})
        while True:
            for batch in DataLoader(Stream(), 2): step()
    """)
    gate = trial("workers2-prefetch2-threads1").gates["same_samples"]
    assert gate["passed"] == (not words) and (words or "") in gate["detail"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workers", "sample", "seeding", "words"),
    [
        (2, "read(shared, index)", "None", "indices give another sample"),
        (2, "read(own_file(), index), torch.rand(1), numpy.random.rand()", "None", None),
        (2, "own[0].random(), torch.rand(1)", "None", "repeats the same random draws"),
        (1, "own[0].random()", "None", "repeats the same random draws"),
        (2, "own[0].random()", "seed_own", None),
    ],
)
def test_a_data_set_that_is_not_safe_in_workers_is_named(workers, sample, seeding, words):
    jobs.write("rows", "".join(f"{number:4}" for number in range(999)))
    configure(f"""
        import functools, numpy
        own_file = functools.cache(lambda: open("rows", "rb", 0))
        shared, own = open("rows", "rb", 0), [numpy.random.default_rng(0)]
        def seed_own(_): own[0] = numpy.random.default_rng(torch.initial_seed())
        def read(file, index):
            file.seek(4 * index); time.sleep(0.002)
            return file.read(4)
        class Rows(Dataset):
            def __len__(self): return 999
            def __getitem__(self, index): return {sample}
        for batch in DataLoader(Rows(), 2, worker_init_fn={seeding}): step()
    """)
    gate = trial(f"workers{workers}-prefetch2-threads1").gates["same_samples"]
    assert gate["passed"] == (not words) and (words or "") in gate["detail"]
