from cellbench.analysis.explanations import _suspects
from cellbench.worker.sampling import Frame


def profile(**milliseconds):
    return {(Frame(name, "lib.py", 2, 1),): value for name, value in milliseconds.items()}


def test_suspects_end_once_they_explain_the_loss():
    before = profile(grew=100, also=100, lucky=100, unlucky=100)
    after = profile(grew=115, also=109, lucky=94, unlucky=106)
    found = [(one["function"], one["added_ms"]) for one in _suspects(before, after)]
    assert found == [("grew", 15), ("also", 9)]
