"""Tables and statistics, from the results folder and nothing else."""
