"""Nothing is measured beside a cell that cannot be trusted, or from a config that is wrong."""

import pytest

from support.project import GRAY_BACKEND, cell_path

MINE = {"mine": {"backend": "mine.py:build"}}


def test_a_stale_or_damaged_cell_stops_the_run_until_it_is_retired(project):
    project.write("mine.py", GRAY_BACKEND)
    rgb = {"implementations": ["pillow_cpu", "mine"], "recipes": "Transpose"}
    project.configure(rgb, implementations=MINE)
    pillow, mine = (cell_path(name, "Transpose") for name in ("pillow_cpu", "mine"))
    project.snakemake(pillow, mine)
    stored = project.cells()

    def assert_stops(path, cause, *target):
        before = project.cells()
        output = project.snakemake(*target, ok=False)
        for phrase in (path, cause, "cellbench retire", "results=NEW_FOLDER"):
            assert phrase in output
        assert project.cells() == before

    project.configure({**rgb, "seeds": [1, 2], "workers": 2}, implementations=MINE)
    assert_stops(pillow, "work.settings.workers was 1, is now 2")
    project.configure(rgb, implementations=MINE)
    (project.root / pillow).write_bytes(stored[mine][0])
    assert_stops(pillow, "misplaced", pillow)
    assert "misplaced" in project.cellbench("show", pillow, status=2)
    assert pillow in project.cellbench("check", status=2)
    (project.root / pillow).write_bytes(stored[pillow][0])

    project.write("mine.py", GRAY_BACKEND + "    # only a comment\n")
    assert "A run may start" in project.cellbench("check")
    project.write("mine.py", GRAY_BACKEND.replace("128", "127"))
    assert_stops(mine, "subject.sources.mine.py was")
    project.cellbench("retire")
    assert list(project.cells()) == [pillow]
    [retired] = project.results.glob("retired/**/*.json")
    assert retired.read_bytes() == stored[mine][0]

    (project.root / pillow).write_bytes(stored[pillow][0][:100])
    project.configure(rgb, implementations=MINE, on_stale="retire")
    project.snakemake(pillow)
    assert project.status()["done"] == [pillow]
    assert len(list(project.results.glob("retired/**/*.json"))) == 2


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
