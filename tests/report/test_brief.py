from dataclasses import replace

from cellbench.core.verdict import Check, Verdict, accepted
from cellbench.report.verdict import describe_verdict, write_verdict

SIDES = {"before": "aaa (Old)", "after": "bbb (New)", "remarks": []}
COMMITS = Check("custom/a..b", "commits", "note", "", figures=SIDES)


def timed(title, outcome, ratio, metric="wall_time", **more):
    figures = {"ratio": ratio, "low": ratio - 0.1, "high": ratio + 0.1, "seeds": 3, "unit": "ms"}
    figures |= {"baseline": 2, "value": 2 * ratio}
    return Check(
        f"custom/a..b/{title}/batch1", metric, outcome, "", [], figures, title=title, **more
    )


def test_it_has_a_sentence_both_commits_and_an_aligned_line_for_each_change():
    suspect = {"function": "scan", "file": "lib.py", "line": 4, "added_ms": 1}
    checks = [
        timed("quiet", "same", 1),
        timed("open", "unconfirmed", 1.04),
        timed("open", "unconfirmed", 0.8, "throughput"),
        timed("test_it[a b]", "regression", 3, suspects=[suspect]),
        Check("custom/a..b/gone/batch1", "pair", "removed", "why", title="gone"),
        COMMITS,
    ]
    assert describe_verdict(Verdict(checks)).splitlines() == [
        "Fail: of 4 benchmarks, 1 has regressed, 1 is unconfirmed, "
        "1 is no slower and 1 was removed.",
        "  before: aaa (Old)",
        "  after:  bbb (New)",
        "",
        "regression:  test_it[a b]  wall_time: +200.0%  2 → 6 ms     in scan (lib.py:4)",
        "unconfirmed: open          wall_time: +4.0%    2 → 2.08 ms  -6.0% to +14.0%",
        "removed:     gone          why",
    ]


def test_the_markdown_leads_with_the_commit_folds_the_rest_and_keeps_names_as_text(tmp_path):
    checks = [timed(f"quiet{at}", "same", 1) for at in range(20)]
    slower = timed("a|<b>", "regression", 2)
    checks += [slower, COMMITS, Check(slower.benchmark, "culprit", "note", "ccc did it.")]
    write_verdict(Verdict(checks), tmp_path / "verdict.json")
    shown, _, folded = (tmp_path / "verdict.md").read_text().partition("<details>")
    assert shown.startswith("### cellbench. ccc did it.") and len(shown.splitlines()) < 15
    assert r"| a\|\<b\> |" in shown and "quiet" not in shown and folded.count("quiet") == 20


def test_accepting_a_benchmark_excuses_its_speed_and_nothing_else():
    slower = timed("it", "regression", 2)
    lost = replace(slower, outcome="unconfirmed", figures={})
    wrong = replace(slower, outcome="failed")
    other = replace(lost, name="output", figures={"differs": True})
    undecided = replace(slower, outcome="unconfirmed")
    checks = (slower, undecided, lost, other, wrong)
    results = [Verdict([accepted(check)]).result for check in checks]
    assert results == ["pass", "pass", "unconfirmed", "unconfirmed", "fail"]
