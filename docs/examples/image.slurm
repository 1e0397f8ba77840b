#!/bin/bash
# Images one observation across four nodes: sbatch image.slurm obs.ms [OPTIONS OF skyfold image...]
#
# One rank for each NUMA domain, with a thread for each of its cores, is a good start; `skyfold check` shows
# a node's domains. The figures below suit nodes with 8 domains of 16 cores.
#SBATCH --job-name=skyfold
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=8
#SBATCH --cpus-per-task=16
#SBATCH --mem=0
#SBATCH --exclusive
#SBATCH --time=00:30:00
set -euo pipefail

# Load the MPI that Skyfold was built with, for example: module load skyfold

# If MPI aborts as it starts, or Skyfold reports that each task is alone, set SLURM_MPI_TYPE to the plugin
# that your MPI needs from `srun --mpi=list`: usually pmix for Open MPI, and pmi2 for MPICH.

# Some versions of srun do not inherit --cpus-per-task.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --cpu-bind=cores --kill-on-bad-exit \
    skyfold image "$@" --name "image-$SLURM_JOB_ID" --report "image-$SLURM_JOB_ID.json"
