"""The training suite's part of the report: the answer in words, and a sample's time as one bar."""

from pathlib import Path

from cellbench.suite import Answer, FamilyAnalysis, Report, as_speedscope, encode_json
from cellbench.suites.training import words
from cellbench.suites.training.diagnosis import Diagnosis, diagnose


class TrainingReport(Report):
    template = Path(__file__).with_name("training.html")
    words = words  # for the template

    def diagnoses(self, analysis: FamilyAnalysis) -> list[Diagnosis]:
        return diagnose(analysis.results)

    def profile_name(self, found: Diagnosis) -> str:
        return f"{found.name}.speedscope.json"

    def answers(self, analysis: FamilyAnalysis) -> list[Answer]:
        return [
            Answer(one.name, f"{words.headline(one)} {words.cause(one)}", one.is_diagnostic)
            for one in self.diagnoses(analysis)
        ]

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
        profiles = {
            self.profile_name(found): as_speedscope({found.name: found.stacks})
            for found in diagnoses
            if found.stacks
        }
        return {
            "feed.json": encode_json({one.name: one.to_json() for one in diagnoses}),
            **profiles,
        }
