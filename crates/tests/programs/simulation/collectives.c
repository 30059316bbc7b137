/* Prints each rank's times and sums after barriers and allreduces. With an argument they are nonblocking ones, which
 * take the same steps but are never simulated as a whole.
 * Ranks: custom */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { LONGEST = 512 };

int main(int argc, char **argv) {
    int rank;
    double values[LONGEST], sums[LONGEST];
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int count = 1; count <= LONGEST; count *= 8) {
        for (int i = 0; i < count; i++) values[i] = 1.0 / (3 + rank + i);
        usleep((rank * 37 + count) % 101);
        if (argc > 1) MPI_Iallreduce(values, sums, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
        else MPI_Allreduce(values, sums, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        printf("%d of rank %d: %a at %.9f", count, rank, sums[count - 1], MPI_Wtime());
        if (argc > 1) MPI_Ibarrier(MPI_COMM_WORLD, &request);
        else MPI_Barrier(MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        printf(", then %.9f\n", MPI_Wtime());
    }
    return MPI_Finalize();
}
