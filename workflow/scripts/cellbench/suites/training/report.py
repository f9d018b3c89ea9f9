"""The training suite's part of the report: the answer in words, and a sample's time as one bar."""

from pathlib import Path

from cellbench.analysis.family import FamilyAnalysis
from cellbench.report import rows
from cellbench.report.answers import Answer
from cellbench.report.part import Report
from cellbench.report.speedscope import as_speedscope
from cellbench.storage.atomic import encode_json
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
        lines = []
        for found in (diagnoses := self.diagnoses(analysis)):
            details = [words.cause(found), words.rates(found), words.starts(found)]
            details += [words.stages(found), *words.remarks(found), *words.next_step(found)]
            details += [f"    {line}" for line in words.code_to_paste(found)]
            lines += [f"{found.name}: {words.headline(found)}", *(f"  {text}" for text in details)]
        if not diagnoses:
            lines = [line for one in analysis.latest for line in rows.align(rows.tabulate(one))]
        reasons = filter(None, map(rows.count_reasons, analysis.latest))
        return lines + [f"  Diagnostic: {text}." for text in reasons]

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
