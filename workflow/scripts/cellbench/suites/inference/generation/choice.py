"""Which engine and quantisation to choose for one model at one prompt length, in words."""

import math
import statistics
from dataclasses import dataclass
from typing import ClassVar

from cellbench.suite import Contest, Json, describe_lead, mean_ratio
from cellbench.suites.inference.bounds import UNDECIDED, Bounded
from cellbench.suites.inference.choice import Choice, Row, in_ms

NO_DIVERGENCE = 1e-4  # in nats; less is rounding, and counts as equal
_LEVEL_WITHIN = 1.05


@dataclass(frozen=True)
class GenerationRow(Row):
    @property
    def gate(self) -> Json:
        """That on its outputs, unless a seed did other work."""
        counted = (one.gates["token_counts"] for one in self.records)
        return super().gate | next((one for one in counted if not one["passed"]), {})

    @property
    def lossy_by(self) -> str:
        return self.record.caveat

    @property
    def divergence(self) -> Bounded:
        return Bounded(*(self.gate[f"kl_{key}"] for key in ("divergence", "low", "high")))

    @property
    def loss(self) -> str:
        return self.divergence.against(self.max_loss) if self.is_right else ""

    def describe_loss(self) -> str:
        own, limit = self.divergence, f"the limit of {self.max_loss:g}"
        words = f"it diverges by {own.value:.2g} ({own.low:.2g} to {own.high:.2g}), with the same "
        words += f"top token at {self.gate['top_token_agreement']:.0%}"
        if self.loss == UNDECIDED:
            return f"{words}; it takes more prompts to tell whether that is within {limit}"
        return f"{words}, which is {self.loss} {limit}"

    @property
    def rate(self) -> float:
        """As it stands to the leader's in the same races, whatever seeds it took."""
        return float(self.figures["throughput_median"])

    def figure(self, metric: str) -> float:
        """As it was measured."""
        if metric in ("throughput", "token_time"):
            return statistics.geometric_mean(one.metrics[metric]["value"] for one in self.records)
        if metric not in ("kl_divergence", "top_token_agreement"):
            return super().figure(metric)
        return math.nan if (value := self.gate[metric]) is None else float(value)

    @property
    def latency_ms(self) -> float:
        return self.tail().value

    def tail(self, metric: str = "") -> Bounded:
        """The usual time to the first token. Its upper bound comes from the spread of the seeds."""
        seeds = [one.metrics["first_token_time"]["value"] for one in self.records]
        quickest = 1e3 * min(min(one.samples["first_token_seconds"]) for one in self.records)
        high = mean_ratio(seeds, 0.1)[2] if seeds[1:] else math.inf
        return Bounded(usual := statistics.median(seeds), quickest, max(high, usual))

    def describe_latency(self) -> str:
        own = self.tail()
        bound = f"at most {in_ms(own.high)}" if math.isfinite(own.high) else "one seed"
        return f"its first token after {in_ms(own.value)} ({bound})"


@dataclass(frozen=True)
class GenerationChoice(Choice):
    limited, calling = "first token", ""
    legend = (
        "Tokens/s and token ms are those after the first token, and p95 is the time within which "
        "95 of 100 tokens follow the one before. Bits are for each weight on disk. Divergence is "
        "the mean KL divergence from the reference, in nats; top % is how often both put the same "
        "token first. Rows with other seeds met other drift, which the ratios above cancel."
    )
    columns: ClassVar[dict[str, tuple[str, float]]] = {
        "tokens/s": ("throughput", 1),
        "first ms": ("first_token_time", 1),
        "token ms": ("token_time", 1),
        "p95 ms": ("token_time_p95", 1),
        "memory MiB": ("resident_memory", 1),
        "GPU MiB": ("peak_gpu_memory", 1),
        "disk MB": ("model_size", 1),
        "bits": ("bits_per_weight", 1),
        "load s": ("load_time", 1e3),
        "mJ/token": ("energy_per_sample", 1e-3),
        "divergence": ("kl_divergence", 1),
        "top %": ("top_token_agreement", 0.01),
    }

    @property
    def order(self) -> tuple[str, int]:
        recipe = self.rows[0].record.spec.work["recipe"]
        return recipe["model"], recipe["prompt_tokens"]

    @property
    def title(self) -> str:
        return f"{self.order[0]}, {self.order[1]:,} prompt tokens"

    @property
    def subject(self) -> tuple[str, str]:
        return f"Generating with {self.order[0]}", f"{self.order[1]:,} prompt tokens"

    @property
    def inputs(self) -> str:
        record = next((row.record for row in self.rows if row.is_right), self.rows[0].record)
        words = f"Each request made {record.spec.work['settings']['new_tokens']:,} new tokens."
        if not (reference := record.gates["same_output"].get("reference")):
            return words
        reference += ", as no file given is more precise" * reference.endswith(".gguf")
        prompts = record.provenance["judged_on"]
        return f"{words} Quality is judged on replies to {prompts}, against {reference}."

    @property
    def is_disputed(self) -> bool:
        """Whether a file fails against another, which may itself be the damaged one."""
        gates = (row.record.gates["same_output"] for row in self.rows)
        return any(not g["passed"] and g.get("reference", "").endswith(".gguf") for g in gates)

    def front(self, batch: int) -> list[Row]:
        """Those that no other beats on both speed and divergence. The most exact comes first."""
        rows = [row for row in self.rows if row.batch == batch and row.is_right]

        undecided = set(self.contests[batch].leaders if batch in self.contests else ())

        def beats(one: Row, other: Row) -> bool:
            is_faster = one.rate > _LEVEL_WITHIN * other.rate and {one.name, other.name} - undecided
            if is_faster:
                return divergence_of(one) <= divergence_of(other)
            is_nearer = divergence_of(one, "high") < divergence_of(other, "low")
            return is_nearer and one.rate >= other.rate

        unbeaten = (row for row in rows if not any(beats(other, row) for other in rows))
        return sorted(unbeaten, key=lambda row: (divergence_of(row), row.rate))

    def _is_told_apart(self, row: Row) -> bool:
        """Not one that loses too much and gains nothing, which the table shows."""
        rivals = (one for one in self.rows if one.batch == row.batch and one.may_win)
        return super()._is_told_apart(row) and all(one.rate < row.rate for one in rivals)

    def _lead(self, contest: Contest, told: str) -> str:
        first, *others = self._in_order(contest)
        subject = "It" if others and len(contest.leaders) == 1 else first.name
        words = [describe_lead(contest)] * bool(others)
        words.append(f"{subject} gives {first.describe_rate()}, and {first.describe_latency()}.")
        if first.lossy_by and first.describe_loss() not in told:
            words.append(f"It {first.lossy_by}, and {first.describe_loss()}.")
        return " ".join(words)

    def _remarks(self, contest: Contest) -> list[str]:
        first, *others = self._in_order(contest)
        rivals = (row for row in others if row.lossy_by and row.name in contest.leaders)
        words = [f"{row.name} {row.lossy_by}, and {row.describe_loss()}." for row in rivals]
        words += self._describe_exact(contest)
        words += [
            "The files disagree, and it may be the reference that is wrong."
        ] * self.is_disputed
        soonest = min([first, *others], key=lambda row: row.latency_ms)
        if _LEVEL_WITHIN * soonest.latency_ms < first.latency_ms:
            words.append(f"{soonest.name} starts soonest, after {in_ms(soonest.latency_ms)}.")
        if len(front := [row.name for row in self.front(contest.batch)]) > 1:
            words.append(f"None beats these on both speed and divergence: {', '.join(front)}.")
        return words

    def _in_order(self, contest: Contest) -> list[Row]:
        rows = {row.name: row for row in self.rows if row.batch == contest.batch}
        return [rows[name] for name in contest.places]


def divergence_of(row: Row, figure: str = "divergence") -> float:
    return max(float(row.gate[f"kl_{figure}"]), NO_DIVERGENCE)
