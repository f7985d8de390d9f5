#!/usr/bin/env bash
# One parameter server and three workers. See docs/clusters.md.
# usage: sbatch [--nodes=2 --gpus-per-node=2 ...] deploy/trainer.sbatch [TRAINER FLAGS]
#SBATCH --job-name=trainer
#SBATCH --ntasks=4
#SBATCH --time=1:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# A requeued job keeps its id, and so resumes. Set RUN to resume an earlier job.
run=${RUN:-trainer-$SLURM_JOB_ID}
mkdir -p "$run"

# Slurm restarts no single task, so one that fails ends the step.
exec srun --label --distribution=block --kill-on-bad-exit=1 --wait=0 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
  trainer --job auto --ps 1 \
  --checkpoint-dir "$run/checkpoints" --save "$run/weights.safetensors" --report "$run/report.json" "$@"
