#!/bin/bash
# The ring beside MPI_Reduce on 1, 2, 4... of the job's nodes, with a rank on every core:
#
#   sbatch --nodes=16 benchmarks/reduce.slurm PREFIX/lib/libskyfold-pmpi.so [OPTIONS OF skyfold bench reduce...]
#   benchmarks/reduce.py plot reduce.png reduce-JOB/*.json
#
# Load the MPI that Skyfold was built with first, and put skyfold on PATH. Where Slurm's default plugin does not
# suit that MPI, set SLURM_MPI_TYPE (pmix for Open MPI). This has run under Slurm on one machine, not on a cluster.
#SBATCH --job-name=skyfold-reduce
#SBATCH --nodes=4
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --hint=nomultithread
#SBATCH --time=01:00:00
set -euo pipefail

preload=$(realpath "${1:?name libskyfold-pmpi.so}")
options=("${@:2}")
cores=$(lscpu --parse=core,socket | grep -v '^#' | sort -u | wc -l)
results=reduce-$SLURM_JOB_ID
mkdir -p "$results"

bench() {
    local name=$1
    shift
    srun --nodes="$nodes" --ntasks=$((nodes * cores)) --ntasks-per-node="$cores" --cpu-bind=cores \
        --kill-on-bad-exit env LD_PRELOAD="$preload" \
        skyfold bench reduce --json "$results/$nodes-nodes-$name.json" "${options[@]}" "$@"
}

for ((nodes = 1; nodes <= SLURM_JOB_NUM_NODES; nodes *= 2)); do
    bench auto
    if ((nodes > 1)); then
        bench mpi --inter-node mpi
        bench ring --inter-node ring
        bench sparse --zeros 0.9
    fi
done
