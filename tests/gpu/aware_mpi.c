/* Linked into a test, this makes MPI's point-to-point calls take the stand-in's device pointers, as a
 * CUDA-aware library would, and fails the test if a rank other than the first passes none. */
#include <mpi.h>
#include <stdlib.h>

#include "standin/standin.h"

static int device_messages;

int MPIX_Query_cuda_support(void);
int MPIX_Query_cuda_support(void)
{
    return 1;
}

static void *reach(const void *pointer, int count, MPI_Datatype type)
{
    if (!standin_is_device_address((CUdeviceptr)pointer))
        return (void *)pointer;
    int size;
    MPI_Type_size(type, &size);
    device_messages++;
    return standin_memory((CUdeviceptr)pointer, (size_t)count * size);
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return PMPI_Isend(reach(buf, count, datatype), count, datatype, dest, tag, comm, request);
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return PMPI_Irecv(reach(buf, count, datatype), count, datatype, source, tag, comm, request);
}

int MPI_Finalize(void)
{
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank > 0 && device_messages == 0)
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    return PMPI_Finalize();
}
