"""External engines: small real programs that speak the protocol, well or badly."""

import pytest

from cellbench.core.verdict import Verdict
from cellbench.suites.models.external.launch import _short_batch
from cellbench.suites.models.external.protocol import Launch
from support.drivers import DENSE, configure_drivers, dense_path, write_driver


@pytest.mark.heavy
def test_each_fault_is_named_and_costs_only_its_cell(project):
    faults = {
        "silent": ("fields[rate] = None", "printed no rate"),
        "elsewhere": ("fields['device'] = 'cuda'", "reports device=cuda, but was asked for cpu"),
        "hanging": ("time.sleep(600)", "it hung: no progress for 3 s"),
        "crashing": ("os.kill(os.getpid(), signal.SIGSEGV)", "crashed with signal 11"),
        "greedy": ("sys.exit('std::bad_alloc')", "ran out of memory: std::bad_alloc"),
    }
    drivers = {name: code for name, (code, _) in faults.items()}
    configure_drivers(project, {**drivers, "sound": ""}, timeout_seconds=3)
    project.measure()
    reasons = project.status()["reasons"]
    for name, (_, message) in faults.items():
        assert message in reasons[dense_path(name)]
    assert list(project.cells()) == [dense_path("sound")]


@pytest.mark.heavy
def test_identical_sides_are_the_same_with_a_warning_and_a_broken_candidate_is_no_pass(project):
    def measure(*pairs, seeds):
        compare = [{"family": "dense", "baseline": old, "candidate": new} for old, new in pairs]
        drivers = {"a": "", "broken": "status = 1"}
        configure_drivers(project, drivers, {"seeds": seeds}, families=[], compare=compare)
        found = project.measure()
        return found, {(check.benchmark, check.name): check for check in found.checks}

    _, checks = measure(("a", "a"), seeds=[0, 1, 2, 3, 4])
    assert checks["dense/a..a/train-fp32/batch8", "throughput"].outcome == "same"
    assert "nothing differs" in checks["dense/a..a", "subjects"].detail

    found, checks = measure(("a", "broken"), ("broken", "a"), seeds=[0])
    assert "the candidate failed: the driver exited with status 1" in found.failures[0]
    assert checks["dense/a..broken/train-fp32/batch8", "pair"].outcome == "unconfirmed"
    broken = checks["dense/broken..a/train-fp32/batch8", "pair"]
    assert (broken.outcome, "the baseline failed" in broken.detail) == ("unconfirmed", True)
    assert Verdict(found.checks).result == "unconfirmed"


def test_a_small_rate_that_is_cut_to_a_whole_number_is_diagnostic(project):
    configure_drivers(project, {"cut": "fields[rate] = 3", "exact": "fields[rate] = '3.0'"})
    project.measure()
    cut, exact = (" ".join(project.record(dense_path(n))["reasons"]) for n in ("cut", "exact"))
    assert "may be 25% low" in cut and "low" not in exact


def test_opennn_takes_the_first_variable_that_is_set_and_no_other_binary(project, monkeypatch):
    dense = {**DENSE, "implementations": ["opennn"], "recipes": ["infer-strict", "infer-bf16"]}
    project.configure(families=["dense"], dense=dense)
    assert "Set OPENNN_DENSE_OPENNN_BIN or OPENNN_BIN" in project.cellbench("check", status=2)
    general = write_driver(
        project.root / "general", "fields['tf32'] = os.environ['OPENNN_ALLOW_TF32']"
    )
    monkeypatch.setenv("OPENNN_BIN", str(general))
    monkeypatch.setenv("OPENNN_DENSE_OPENNN_BIN", "absent")
    assert "absent, which is no file" in project.cellbench("check", status=2)
    monkeypatch.delenv("OPENNN_DENSE_OPENNN_BIN")
    project.measure()
    assert list(project.cells()) == [dense_path("opennn", "infer-strict")]
    record = project.record(dense_path("opennn", "infer-strict"))
    assert record["samples"]["printed"]["tf32"] == "0"
    assert record["provenance"]["driver_command"].endswith("higgs_test.csv 1 8 4 1 relu cpu strict")


@pytest.mark.slow
@pytest.mark.heavy
def test_a_driver_that_works_in_silence_is_measured_and_one_that_then_hangs_is_ended(project):
    works = "end = time.time() + 5\nwhile time.time() < end: pass\n"
    drivers = {"busy": works, "stuck": works + "while True: time.sleep(0.5)"}
    configure_drivers(project, drivers, timeout_seconds=2)
    project.measure()
    assert list(project.cells()) == [dense_path("busy")]
    assert "it hung: no progress for" in project.status()["reasons"][dense_path("stuck")]


@pytest.mark.heavy
def test_a_drivers_blas_stands_beside_its_figure(project):
    configure_drivers(project, {"plain": "fields['blas'] = 'eigen'", "other": ""})
    assert "plain uses blas=eigen" in project.snakemake()
    assert ">uses blas=eigen</span>" in (project.root / "results/report.html").read_text()


@pytest.mark.parametrize(
    ("kind", "mode", "batch", "shares"),
    [("lstm", "train", 8192, ["6.5%"]), ("lstm", "train", 100, []), ("lstm", "infer", 8192, [])],
)
def test_a_last_short_batch_is_named_with_its_share(kind, mode, batch, shares):
    notes = _short_batch({"samples": "43800"}, Launch(mode, "cpu", "fp32", batch), kind)
    assert [note.split()[-2] for note in notes] == shares
