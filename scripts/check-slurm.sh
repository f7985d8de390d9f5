#!/usr/bin/env bash
# Runs deploy/trainer.sbatch under a private single-node Slurm: to the end, cancelled and
# resumed, and with a bad setting. It needs root, and Debian's slurmctld, slurmd,
# slurm-client and munge.
set -euo pipefail
prepare() { go build -o "$1/bin/" ./cmd/trainer; }
# shellcheck source=scripts/sandbox.sh
. "$(dirname "$0")/sandbox.sh"

# Slurm resolves no name on a machine that has only loopback addresses.
ip address add 192.0.2.1/32 dev lo
export PATH=$work/bin:$PATH SLURM_CONF=$work/slurm.conf
mkdir state spool
cat >slurm.conf <<END
ClusterName=check
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=localhost CPUs=4
PartitionName=all Nodes=ALL Default=YES
END
mungekey --create --keyfile munge.key
munged --foreground --force --key-file munge.key --socket "$work/munge.socket" --pid-file munge.pid --seed-file munge.seed >munged.log 2>&1 &
await munged test -S munge.socket
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
idle() { [ "$(sinfo --noheader --format=%T)" = idle ]; }
await "the node" idle
submit() { sbatch --parsable --output="$1.log" "${@:2}"; }
script=$root/deploy/trainer.sbatch

echo "== a job runs to its end, with the bits of one process"
job=$(submit whole --wait "$script" --sync --steps 300)
trainer --replicas 3 --steps 300 --save alone.safetensors >alone.log 2>&1
cmp alone.safetensors "trainer-$job/weights.safetensors"
grep '"test_accuracy": 0\.[7-9]' "trainer-$job/report.json"

echo "== scancel leaves a checkpoint, from which another job resumes"
export RUN=resumed
job=$(submit cancelled "$script" --steps 100000000 --checkpoint-secs 0)
await "training" grep -q 'step: 200,' cancelled.log
scancel "$job"
await "the job to stop" idle
newest=$(find $RUN/checkpoints -name 'step-*.safetensors' | sort | tail -n 1)
step=$((10#${newest//[^0-9]/}))
((step >= 200))
submit resumed --wait "$script" --steps $((step + 50)) >/dev/null
grep "resuming from a checkpoint step=$step" resumed.log
grep "\"global_step\": $((step + 50))," $RUN/report.json

echo "== a bad setting fails the job"
if submit bad --wait "$script" --data-dir missing >/dev/null; then exit 1; fi
grep -m 1 'trainer: .*missing' bad.log
await "the node" idle
if pgrep -x trainer; then exit 1; fi
echo "passed under $(sinfo --version)"
