from pathlib import Path

import pytest

from support.jobs import configure_pair, measure, write


@pytest.mark.heavy
def test_the_idle_side_of_a_pair_does_not_run_at_all():
    spinner = """
        import os, threading, time, traceback

        def build(context):
            def spin():
                with open(f"ticks-{os.environ['SIDE']}", "w", buffering=1) as file:
                    while True:
                        print(time.monotonic(), file=file)
                        time.sleep(0.001)

            def step():
                if any(frame.name == "growth_kb" for frame in traceback.extract_stack()):
                    return
                started = time.monotonic()
                time.sleep(0.05)
                with open(f"turns-{os.environ['SIDE']}", "a") as file:
                    print(started, time.monotonic(), file=file)

            threading.Thread(target=spin, daemon=True).start()
            return step
    """
    write("bench.py", spinner)
    configure_pair(
        {"env": {"SIDE": "a"}}, {"env": {"SIDE": "b"}}, {"seeds": [2]}, turn_seconds=0.01
    )
    count = len(measure().record.sides["baseline"]["samples"]["wall_seconds"])
    turns = {
        side: [
            [*map(float, line.split())] for line in Path(f"turns-{side}").read_text().splitlines()
        ][-count:]
        for side in "ab"
    }
    order = "".join(
        side for _, side in sorted((turn, side) for side in "ab" for turn in turns[side])
    )
    assert order == "abba" * (count // 2)
    ticks = list(map(float, Path("ticks-b").read_text().split()))
    assert not [tick for start, end in turns["a"] for tick in ticks if start + 0.01 < tick < end]
