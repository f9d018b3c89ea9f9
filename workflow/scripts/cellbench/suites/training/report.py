"""The training suite's part of the report: the answer in words, and a sample's time as one bar."""

import base64
from pathlib import Path

from cellbench.suite import (
    Answer,
    Comparison,
    FamilyAnalysis,
    Report,
    Take,
    as_speedscope,
    encode_json,
    list_some,
)
from cellbench.suites.training import words
from cellbench.suites.training.diagnosis import Diagnosis, diagnose


class TrainingReport(Report):
    template = Path(__file__).with_name("training.html")
    words = words  # for the template

    def diagnoses(self, analysis: FamilyAnalysis) -> list[Diagnosis]:
        return diagnose(analysis.results)

    def profile_name(self, found: Diagnosis) -> str:
        return f"{found.name}.speedscope.json"

    def profile_address(self, found: Diagnosis) -> str:
        """Within the page, which may be mailed alone."""
        return f"data:application/json;base64,{base64.b64encode(_profile(found)).decode()}"

    def undiagnosed(self, analysis: FamilyAnalysis, comparison: Comparison) -> Comparison:
        """The rows that no answer shows."""
        diagnoses = self.diagnoses(analysis)
        trials = (trial for one in diagnoses if one.tuning for trial in one.tuning.trials)
        shown = (*(record for one in diagnoses for record in one.records), *trials)
        return comparison.with_rows(comparison.rows - {record.cell.row for record in shown})

    def title(self, analysis: FamilyAnalysis) -> str:
        scripts = list_some(one.script for one in self.diagnoses(analysis))
        return f"Training with {scripts or super().title(analysis)}"

    def answers(self, analysis: FamilyAnalysis) -> list[Answer]:
        return [*map(_answer, self.diagnoses(analysis))]

    def describe(self, analysis: FamilyAnalysis) -> list[str]:
        if not (diagnoses := self.diagnoses(analysis)):
            return super().describe(analysis)
        lines = []
        for found in diagnoses:
            details = [words.cause(found), *words.details(found), words.stages(found)]
            details += [*words.remarks(found), *words.next_step(found)]
            details += [f"    {line}" for line in words.code_to_paste(found)]
            lines += [f"{found.name}: {words.headline(found)}", *(f"  {text}" for text in details)]
        return lines + self.describe_doubts(analysis)

    def files(self, analysis: FamilyAnalysis) -> dict[str, bytes]:
        diagnoses = self.diagnoses(analysis)
        profiles = {self.profile_name(one): _profile(one) for one in diagnoses if one.stacks}
        return {
            "feed.json": encode_json({one.name: one.to_json() for one in diagnoses}),
            **profiles,
        }


def _profile(found: Diagnosis) -> bytes:
    return as_speedscope({found.name: found.stacks})


def _answer(found: Diagnosis) -> Answer:
    sentences, takes = [words.headline(found), words.cause(found)], []
    outcome = words.next_step(found)[-1:]
    if lines := words.code_to_paste(found):
        takes = [Take(outcome[0], "\n".join(lines))]
    elif outcome and not found.tuning:
        command = f"cellbench feed --tune -- {found.pasted_script}"
        takes = [Take(f"{outcome[0]} Keep any other flags.", command)]
    else:
        sentences += outcome
    return Answer(found.name, " ".join(sentences), found.is_diagnostic, takes=takes)
