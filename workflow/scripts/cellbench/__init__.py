"""Machine-learning benchmarks in which every measurement is one immutable file."""

from pathlib import Path

__version__ = "0.1.0"

# The folder that holds the Snakefile and config/.
WORKFLOW_ROOT = Path(__file__).resolve().parents[3]
