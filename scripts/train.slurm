#!/bin/bash
# Trains on every GPU of every node, and requeues itself at the time limit or on pre-emption.
#
#   sbatch [--nodes=2] train.slurm --config cmta/gopro data.root=/data/gopro
#
# Submit it with the Python environment active. Add your partition and account.
# RANKS_PER_NODE=3 before `sbatch` starts that many ranks on a node, not one for each GPU.
#
#SBATCH --job-name=evdeblur
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@300
#SBATCH --open-mode=append
set -u

leader=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
port=$((20000 + SLURM_JOB_ID % 10000))

# torchrun would kill its ranks 30 s after SIGTERM. This variable works from torch 2.12 on.
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=${TORCH_ELASTIC_SHUTDOWN_TIMEOUT:-270}

# Five minutes before the limit: torchrun passes SIGTERM on to the ranks, which save and exit.
requeue=0
trap 'requeue=1; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
# On pre-emption or scancel Slurm signals the ranks itself; stay until they have saved.
trap : TERM

# Some versions of srun do not inherit --cpus-per-task, and would leave one core for everything.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    torchrun --nnodes="$SLURM_JOB_NUM_NODES" --nproc-per-node="${RANKS_PER_NODE:-gpu}" \
    --rdzv-backend=c10d --rdzv-endpoint="$leader:$port" --rdzv-id="$SLURM_JOB_ID" \
    -m evdeblur train "$@" &
step=$!

# A trapped signal ends `wait` early.
wait "$step"
status=$?
while kill -0 "$step" 2>/dev/null; do
    wait "$step"
    status=$?
done

if [ "$requeue" = 1 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
