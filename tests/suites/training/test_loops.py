"""Each shape of a training loop gets the figures of its whole epochs."""

from pathlib import Path

import pytest
from pytest import approx

from cellbench.suites.training import words
from support import jobs
from support.training import ROWS, answer, measure, own_python  # noqa: F401

pytestmark = pytest.mark.heavy


def figures(found):
    own = found.to_json()
    return own["rates"]["together"], own["rates"]["step"], own["wait"], own["bound"]


def test_the_wait_for_a_second_loader_counts_and_the_first_ones_samples_do():
    found = answer("""
        for _ in zip(DataLoader(Rows(9999), 2), DataLoader(Rows(9999, 1), 4)): step()
    """)
    assert figures(found) == (approx(2 / 5), approx(2), approx(4 / 5), "loader")
    assert found.rate("loader") == approx(2 / 4)
    assert "The wait is also for loader 2" in words.remarks(found)[0]


@pytest.mark.slow
@pytest.mark.parametrize(("batches", "is_whole"), [(6, True), (1000, False)])
@pytest.mark.parametrize("is_persistent", [False, True])
def test_the_start_of_the_workers_counts_in_an_epoch_of_any_length(
    batches, is_whole, is_persistent
):
    found = answer(f"""
        own = dict(num_workers=1, persistent_workers={is_persistent})
        own["worker_init_fn"] = lambda _: spend({batches * 3})
        loader = DataLoader(Rows({batches * 2}), 2, **own)
        while True:
            for _ in loader: step()
    """)
    expected = (2, 2, 0, "step") if is_persistent else (2 / 4, 2, 3 / 4, "loader")
    assert figures(found) == approx(expected) and found.first.samples["is_whole"] == is_whole
    assert ("persistent_workers=True" in words.cause(found)) != is_persistent


def test_validation_is_in_no_rate_and_a_smaller_last_batch_is_counted():
    found = answer("""
        class Box:
            def __init__(self, samples): pass
        while True:
            for name, count in ("train", 14), ("check", 8):
                for _ in DataLoader(Rows(count, 1), 4, collate_fn=Box):
                    step() if name == "train" else spend(50)
            spend(1000)
    """)
    assert figures(found) == approx((14 / (14 + 4), 14 / 4, 14 / 18, "loader"))
    assert "Validation and other time between epochs is in no rate." in words.remarks(found)


def test_a_loader_that_is_started_for_each_batch_is_named_as_the_cause():
    found = answer("""
        loader = DataLoader(Rows(999, 1), 3)
        while True: next(iter(loader)); step()
    """)
    assert figures(found) == approx((3 / 4, 3, 3 / 4, "loader"))
    assert "next(iter(loader))" in words.cause(found)


@pytest.mark.slow
@pytest.mark.parametrize("has_optimizer", [False, True])
def test_a_step_holds_all_the_batches_that_it_accumulates(has_optimizer):
    found = answer(f"""
        batches = iter(DataLoader(Rows(99999, 1)))
        optimizer = {has_optimizer} and torch.optim.SGD([weight], 0.1)
        while True:
            for _ in [next(batches) for _ in range(32)]: step(19)
            if optimizer: optimizer.step()
    """)
    assert figures(found) == approx((1 / 20, 1 / 19, 1 / 20, "step"))
    assert found.first.samples["batch_count"] == 32 * found.first.samples["step_count"]


def test_a_loader_that_keeps_its_iterator_and_two_optimizers_need_no_special_case():
    found = answer("""
        class Endless:
            def __iter__(self):
                while True: yield from ([0, 1], [2, 3], [4, 5])
        kept = iter(DataLoader(Rows(6, 1), batch_sampler=Endless()))
        optimizers = [torch.optim.SGD([weight], 0.1) for _ in range(2)]
        while True:
            next(kept)
            for one in optimizers: step(); one.step()
    """)
    assert figures(found) == approx((2 / 4, 2 / 2, 2 / 4, "loader"))
    assert found.first.samples["batch_count"] == found.first.samples["step_count"]


def test_a_subclass_with_its_own_iterator_is_seen():
    found = answer("""
        from torch.utils.data.dataloader import _BaseDataLoaderIter
        class Own(_BaseDataLoaderIter):
            def __init__(self, loader): super().__init__(loader)
            def _next_data(self): return [self._dataset[at] for at in self._next_index()]
        class Stateful(DataLoader):
            def __iter__(self): return Own(self)
        for _ in Stateful(Rows(9999, 1), 3): step()
    """)
    assert figures(found) == approx((3 / 4, 3, 3 / 4, "loader"))


def test_a_loader_around_a_generator_of_one_epoch_has_all_its_rows():
    found = answer("""
        class Once(IterableDataset):
            def __init__(self): self.batches = (spend(3) or torch.ones(2) for _ in range(9))
            def __iter__(self): yield from self.batches
        while True:
            for _ in DataLoader(Once(), None): step()
    """)
    assert figures(found) == approx((2 / 4, 2, 3 / 4, "loader"))
    assert found.rate("loader") == approx(2 / 3)


def test_a_data_set_whose_class_is_made_in_each_epoch_is_one_source():
    script = """
        while True:
            class Own(Rows): pass
            for _ in DataLoader(Own(9, 3)): step()
    """
    assert answer(script, warmup_seconds=50).loader["steps_in_an_epoch"] == 9


def test_another_librarys_loader_on_torchs_iterators_has_all_its_rows():
    found = answer("""
        from torch.utils.data.dataloader import _SingleProcessDataLoaderIter as Batches
        class Other:
            def __getattr__(self, name, inner=DataLoader(Rows(18, 1.5), 2)):
                if "batch_s" in name: raise AttributeError(name)
                return getattr(inner, name)
        while True:
            for _ in Batches(Other()): step()
    """)
    assert figures(found) == approx((2 / 4, 2, 3 / 4, "loader"))
    assert found.rate("loader") == approx(2 / 3)


def test_a_prefetching_threads_wait_is_not_the_scripts():
    found = answer("""
        import queue, threading
        own, ready = threading.local(), queue.Queue(2)
        sys.modules["cellbench.worker.clock"].wall_seconds = lambda: vars(own).get("now", 1)
        def spend(seconds): own.now = vars(own).get("now", 1) + seconds
        def fill():
            for batch in DataLoader(Rows(99999, 5), 4): ready.put(batch)
        threading.Thread(target=fill, daemon=True).start()
        while True: ready.get(); step(); time.sleep(0.002)
    """)
    assert figures(found) == approx((4, 4, 0, "step"))


@pytest.mark.slow
def test_with_no_loader_a_step_is_divided_by_name():
    found = answer("""
        class Net(torch.nn.Module):
            def forward(self): time.sleep(0.02); return weight.sum()
        class Slow(torch.optim.SGD):
            def step(self): time.sleep(0.02)
        def get_batch(): time.sleep(0.08); spend(2)
        weight.register_hook(lambda _: time.sleep(0.02))
        net, optimizer = Net(), Slow([weight], 0.1)
        while True: get_batch(); net().backward(); optimizer.step()
    """)
    assert figures(found) == (approx(1 / 2), None, 0, "step") and found.first.counts == "steps"
    first, *others = found.stages
    assert first == "get_batch" and {*others[:3]} == {"forward", "backward", "optimizer"}
    assert "0.5 steps/s, with no DataLoader" in words.headline(found)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2])
def test_the_script_gets_just_the_batches_that_it_would_get_and_each_is_fresh(workers):
    script = f"""
        loader = DataLoader([{{"x": torch.tensor(at)}} for at in range(7)], num_workers={workers})
        while True:
            seen = []
            for batch in loader:
                seen.append(batch.pop("x").add_(1).item())
                step()
            assert seen == [1, 2, 3, 4, 5, 6, 7]
    """
    assert len(measure(script, ROWS).records) == 3


def test_one_start_serves_all_rows_and_a_missing_row_gets_its_own():
    jobs.write("starts", "")
    script = """
        print(file=open("starts", "a"), flush=True)
        for _ in DataLoader(range(9999)): step()
    """
    shared = {"schedule": "apart"}
    assert len(measure(script, ROWS, shared=shared, allow_write="starts").records) == 3
    Path("results/training/step/mine/seed1/batch1.json").unlink()
    assert len(jobs.measure().records) == 3 and Path("starts").read_text() == "\n" * 2


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 1])
def test_a_script_that_ends_too_soon_is_started_afresh_and_timed_in_the_steps_it_has(workers):
    found = answer(f"""
        os.mkdir("out")
        for _ in DataLoader(Rows(32), 2, num_workers={workers}): step()
    """)
    assert figures(found) == approx((2, 2, 0, "step"))
