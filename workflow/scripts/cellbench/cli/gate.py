"""`cellbench gate`."""

from pathlib import Path

from cellbench.core.errors import Unconfirmed
from cellbench.core.verdict import PASS
from cellbench.report.verdict import describe_verdict
from cellbench.storage.store import Store
from cellbench.storage.verdict_file import read_verdict


def gate(path: Path) -> None:
    store = Store(path)
    verdict = read_verdict(path if path.is_file() else store.verdict_path)
    can_be_checked = verdict.fingerprint and path.is_dir() and store.families()
    if verdict.result == PASS and can_be_checked and verdict.fingerprint != store.fingerprint():
        raise Unconfirmed(
            f"the cells in {path} have changed since they passed. "
            "Judge them again with: snakemake --cores 1 gate"
        )
    print(describe_verdict(verdict), flush=True)
    verdict.raise_unless_passed()
