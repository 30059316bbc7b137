/* A library without debug information, which mismatches a message and leaks a communicator. */
#include <mpi.h>

void solver_exchange(void) {
    int rank, data = 0;
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    if (rank == 0) MPI_Send(&data, 1, MPI_INT, 1, 0, comm);
    if (rank == 1) MPI_Recv(&data, 1, MPI_FLOAT, 0, 0, comm, MPI_STATUS_IGNORE);
}
