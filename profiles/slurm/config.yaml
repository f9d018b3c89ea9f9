# snakemake --profile profiles/slurm --config device=cuda. See docs/reference.md.
executor: slurm
jobs: 20
local-cores: 1
latency-wait: 30
slurm-jobname-prefix: cellbench
# On a cluster that keeps no accounts, sacct never answers, and a run would wait for ever. There, add:
# slurm-status-command: squeue
# sbatch --wrap would lose the quotes of a --config.
slurm-pass-command-as-script: true

default-resources:
  runtime: 720  # minutes; after that, the same command goes on with the missing cells
  mem_mb: 0  # no request, so that the partition's default holds
  # slurm_partition: gpu
  # slurm_account: my-account
  # constraint: a100
