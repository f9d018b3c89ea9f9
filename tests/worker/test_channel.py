from cellbench.worker.channel import describe_error


def test_a_cause_that_follows_a_colon_is_kept():
    error = RuntimeError("Error(s) in loading:\n\n\tMissing keys:\n  fc.weight\nA long hint")
    assert describe_error(error) == "Error(s) in loading: Missing keys: fc.weight"
    assert (
        describe_error(RuntimeError("at these indices\n 1: got 3\nHint"))
        == "at these indices 1: got 3"
    )
    error = ValueError("export failed")
    error.__cause__ = TypeError("in the graph:\n  no such operator\nA long hint")
    assert describe_error(error) == "ValueError: export failed: in the graph: no such operator"
