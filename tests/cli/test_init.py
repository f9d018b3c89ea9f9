def test_init_leaves_another_workflow_alone(project):
    project.write("Snakefile", "rule mine:")
    assert "another workflow" in project.cellbench("init", ".", status=2)
    assert sorted(path.name for path in project.root.iterdir()) == ["Snakefile", "my.yaml"]
