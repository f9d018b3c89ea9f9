"""Nothing is measured beside a cell that cannot be trusted, or from a config that is wrong."""

import pytest

from cellbench.core.errors import BadInput
from support.configs import explosion


def test_a_stale_or_damaged_cell_stops_the_run_until_it_is_retired(project):
    def configure(seeds=(1,), threads=1, **shared):
        recipes = {"kept": "kept.py:build", "mine": "mine.py:build"}
        custom = {"recipes": recipes, "seeds": list(seeds), "seconds": 0, "threads": threads}
        project.configure(families=["custom"], custom=custom, **shared)

    def refusal():
        with pytest.raises(BadInput) as raised:
            project.measure()
        return str(raised.value)

    def assert_stops(path, cause, run=refusal):
        before = project.cells()
        output = run()
        for phrase in (path, cause, "cellbench retire", "results=NEW_FOLDER"):
            assert phrase in output
        assert project.cells() == before

    function = "def build(context): return lambda: 128\n"
    project.write("kept.py", function)
    project.write("mine.py", function)
    configure()
    kept, mine = (f"results/custom/python/{name}/seed1/batch1.json" for name in ("kept", "mine"))
    project.measure()
    stored = project.cells()

    configure(seeds=(1, 2), threads=2)
    assert_stops(kept, "work.settings.threads was 1, is now 2")
    configure()
    (project.root / kept).write_bytes(stored[mine][0])
    assert_stops(kept, "misplaced", lambda: project.snakemake(kept, ok=False))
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


def test_snakemake_refuses_a_bad_config_before_it_expands_it(project):
    project.write("my.yaml", explosion("{<<: [#, #, #, #, #, #, #, #, #]}"))
    assert "more than 50,000 values" in project.snakemake(ok=False)
    assert not project.results.exists()


def test_snakemake_names_the_line_of_a_wrong_setting_and_writes_nothing(project):
    project.write("my.yaml", "rgb: {recipes: [Resise]}")
    assert "line 1: rgb.recipes: unknown recipe" in project.snakemake(ok=False)
    assert not project.results.exists()


def test_touch_is_refused_before_it_can_date_an_earlier_report_anew(project):
    report = project.write("results/report.html", "earlier")
    written_ns = report.stat().st_mtime_ns
    assert "Leave it out" in project.run(project.snakemake_command("--touch"), 2)
    assert report.stat().st_mtime_ns == written_ns


@pytest.mark.slow
def test_a_loader_that_changes_its_folder_is_measured_and_its_own_table_is_an_input(project):
    project.write("level", "128")
    loader = """
        import os, numpy as np
        LEVEL = os.path.join(os.path.dirname(__file__), "level")
        os.chdir("/")

        def build(context):
            shape, level = (context.size, context.size, 3), int(open(LEVEL).read())
            return lambda path: open(path, "rb").read() and np.full(shape, level, np.uint8)
    """
    project.write("mine.py", loader)
    rgb = {"implementations": ["mine"], "recipes": ["RandomResizedCrop"], "start_method": "spawn"}
    project.configure(rgb, implementations={"mine": {"backend": "mine.py:build"}}, cache="cache")
    project.snakemake(path := "results/rgb/mine/RandomResizedCrop/seed1/batch2.json")
    assert [*map(list, project.record(path)["provenance"]["inputs"].values())] == [["level"]]
    project.write("level", "64")
    assert project.status()["stale"] == [path]
