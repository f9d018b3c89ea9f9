from cellbench.core.settling import Budget, Question, settle

LOOKS = (3, 5, 8)


class Bench:
    """Each seed takes ten seconds of its own clock."""

    def __init__(self):
        self.now, self.taken, self.lines = 0, [], []

    def question(self, name, needs, fails_at=None, **more):
        def take_seed(index, progress):
            self.now += 10
            self.taken.append(f"{name}{index}")
            self.lines.append(progress)
            return index != fails_at

        return Question(LOOKS, take_seed, lambda count: count >= needs, **more)

    def settle(self, *questions):
        settle(questions, lambda: self.now)
        return " ".join(self.taken)


def test_seeds_go_in_order_to_what_is_open_and_only_a_look_ends_it():
    bench = Bench()
    assert bench.settle(bench.question("a", 1), bench.question("b", 4)) == "a0 b0 a1 b1 a2 b2 b3 b4"
    assert bench.lines[2] == "0 of 2 decided, 40 s to 2 min left"
    assert bench.lines[-2:] == [
        "1 of 2 decided, 20 s to 50 s left",
        "1 of 2 decided, 10 s to 40 s left",
    ]


def test_the_last_look_ends_an_undecided_question():
    assert (bench := Bench()).settle(bench.question("a", 99)) == "a0 a1 a2 a3 a4 a5 a6 a7"


def test_stored_seeds_are_free_and_none_starts_that_the_budget_cannot_pay_for():
    bench, budget = Bench(), Budget(35)
    a, b = (bench.question(n, 99, budget=budget, is_stored=lambda at: at < 4) for n in "ab")
    assert bench.settle(a, b) == "a4 b4 a5"


def test_a_seed_that_keeps_failing_is_never_passed_over():
    bench = Bench()
    assert (
        bench.settle(bench.question("a", 99, fails_at=1), bench.question("b", 3))
        == "a0 b0 a1 a1 a1 b1 b2"
    )


def test_free_seeds_are_taken_whatever_the_budget():
    bench = Bench()
    question = bench.question("a", 8, budget=Budget(15), free_seeds=3)
    assert bench.settle(question) == "a0 a1 a2 a3"
    assert bench.lines[1] == "0 of 1 decided, 20 s to 35 s left"
