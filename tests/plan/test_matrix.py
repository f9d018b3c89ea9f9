from support.jobs import configure, request


def test_a_pipelines_cells_go_by_implementation_and_then_by_seed_as_they_are_listed():
    rows = ["pillow_cpu", "kornia_gpu", "kornia_cpu"]
    configure(families=["rgb"], rgb={"implementations": rows, "recipes": "Rotate", "seeds": [2, 1]})
    assert [(cell.implementation, cell.seed) for cell in request().cells] == [
        ("pillow_cpu", 2),
        ("pillow_cpu", 1),
        ("kornia_cpu", 2),
        ("kornia_cpu", 1),
    ]
