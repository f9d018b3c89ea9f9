"""Nothing is measured beside a cell that cannot be trusted, or from a config that is wrong."""

from dataclasses import replace
from pathlib import Path

import pytest

from cellbench.core.arguments import ConfigArguments
from cellbench.jobs.request import Request, load_matrix
from cellbench.jobs.survey import Survey
from support.project import GRAY_BACKEND, cell_path
from support.records import make_record

MINE = {"mine": {"backend": "mine.py:build"}}


def test_a_stale_or_damaged_cell_stops_the_run_until_it_is_retired(project):
    def configure(seeds=(1,), threads=1, **shared):
        recipes = {"kept": "kept.py:build", "mine": "mine.py:build"}
        custom = {"recipes": recipes, "seeds": list(seeds), "seconds": 0, "threads": threads}
        project.configure(families=["custom"], custom=custom, **shared)

    def assert_stops(path, cause, *target):
        before = project.cells()
        output = project.snakemake(*target, ok=False)
        for phrase in (path, cause, "cellbench retire", "results=NEW_FOLDER"):
            assert phrase in output
        assert project.cells() == before

    function = "def build(context): return lambda: 128\n"
    project.write("kept.py", function)
    project.write("mine.py", function)
    configure()
    kept, mine = (f"results/custom/python/{name}/seed1/batch1.json" for name in ("kept", "mine"))
    project.snakemake(kept, mine)
    stored = project.cells()

    configure(seeds=(1, 2), threads=2)
    assert_stops(kept, "work.settings.threads was 1, is now 2")
    configure()
    (project.root / kept).write_bytes(stored[mine][0])
    assert_stops(kept, "misplaced", kept)
    assert "misplaced" in project.cellbench("show", kept, status=2)
    assert kept in project.cellbench("check", status=2)
    (project.root / kept).write_bytes(stored[kept][0])

    project.write("mine.py", function + "# only a comment\n")
    assert "A run may start" in project.cellbench("check")
    project.write("mine.py", function.replace("128", "127"))
    assert_stops(mine, "subject.sources.mine.py was")
    project.cellbench("retire")
    assert list(project.cells()) == [kept]
    [retired] = project.results.glob("retired/**/*.json")
    assert retired.read_bytes() == stored[mine][0]

    (project.root / kept).write_bytes(stored[kept][0][:100])
    configure(on_stale="retire")
    project.snakemake(kept)
    assert project.status()["done"] == [kept]
    assert len(list(project.results.glob("retired/**/*.json"))) == 2


def test_a_pipelines_cell_is_stale_once_its_loader_or_its_backend_differs(project, monkeypatch):
    def survey(**rgb):
        project.configure({"implementations": "mine", **rgb}, implementations=MINE)
        matrix = load_matrix(ConfigArguments((Path("my.yaml"),), ()))
        matrix.family("rgb").prepare()
        return Survey(Request.of(matrix, [], with_matrix=True))

    monkeypatch.chdir(project.root)
    project.write("mine.py", GRAY_BACKEND)
    first = survey()
    [cell] = first.cells
    first.request.matrix.store.add(replace(make_record(), cell=cell, spec=first.spec(cell)))
    assert survey().stale == {}
    assert "work.settings.workers was 1, is now 2" in survey(workers=2).stale[cell]
    project.write("mine.py", GRAY_BACKEND.replace("128", "127"))
    assert "subject.sources.mine.py was" in survey().stale[cell]


def test_an_edit_during_the_run_fails_the_cell(project):
    project.write("mine.py", GRAY_BACKEND + "    open(__file__, 'a').write('edited = True\\n')\n")
    project.configure({"implementations": "mine"}, implementations=MINE)
    assert "its code changed during the run" in project.snakemake(
        cell_path("mine", "Rotate"), ok=False
    )
    assert project.cells() == {}


def test_check_lists_every_obstacle(project):
    (project.root / "empty").mkdir()
    rgb = {"data": "empty", "implementations": "mine", "batch": 65536, "workers": 999, "size": 999}
    project.configure(rgb, implementations=MINE, device="cuda")
    output = project.cellbench("check", status=2, env={"CUDA_VISIBLE_DEVICES": ""})
    for phrase in ("needs a GPU", "holds no whole JPEG", "mine.py does not exist", "shared memory"):
        assert phrase in output


def explosion(level):
    lines = [f"a{n}: &a{n} {level.replace('#', f'*a{n - 1}')}" for n in range(1, 12)]
    return "\n".join(["a0: &a0 {x: 1}", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rgb: {recipes: [Resise]}", "line 1: rgb.recipes: unknown recipe"),
        ("device: cpu\ndevice: cuda", "line 2: duplicate key"),
        ("rgb:\n\tsize: 3", "line 2: not valid YAML"),
        (explosion("{<<: [#, #, #, #, #, #, #, #, #]}"), "more than 50,000 values"),
        (explosion("{a: #, b: #, c: #, d: #, e: #, f: #, g: #}"), "more than 50,000 values"),
        ("- x\n" * 2**19, "larger than the limit"),
    ],
    ids=range(6),
)
def test_snakemake_refuses_a_bad_config_before_it_expands_it(project, text, message):
    project.write("my.yaml", text)
    assert message in project.snakemake(ok=False)
    assert not project.results.exists()


def test_touch_is_refused_before_it_can_date_an_earlier_report_anew(project):
    report = project.write("results/report.html", "earlier")
    written_ns = report.stat().st_mtime_ns
    assert "Leave it out" in project.run(project.snakemake_command("--touch"), 2)
    assert report.stat().st_mtime_ns == written_ns
