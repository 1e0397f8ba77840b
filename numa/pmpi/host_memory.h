/* Tells the CPU's memory from a GPU's, which only MPI knows how to reduce. */
#ifndef NUMA_PMPI_HOST_MEMORY_H
#define NUMA_PMPI_HOST_MEMORY_H

#include <stdbool.h>

/* True also for NULL. */
bool skf_is_host_memory(const void *pointer);

#endif
