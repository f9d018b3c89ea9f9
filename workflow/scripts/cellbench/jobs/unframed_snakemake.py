"""Snakemake, as a short command starts it. Its user has not typed `snakemake`."""

import snakemake.cli

from cellbench.jobs.adapter import hide_frame

hide_frame()
snakemake.cli.main()
