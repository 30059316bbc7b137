/* Ten iterations of a halo exchange on a periodic 2-D grid and an allreduce, to time a simulator by. */
#include <mpi.h>
#include <stdio.h>

enum { ITERATIONS = 10, EDGE = 128 };

int main(int argc, char **argv) {
    int rank, size, columns = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    while (columns * columns < size || size % columns) columns++;
    int first = rank - rank % columns;
    int neighbors[4] = {first + (rank + 1) % columns, first + (rank + columns - 1) % columns,
                        (rank + columns) % size, (rank + size - columns) % size};

    double edges[4][EDGE] = {{0}}, halos[4][EDGE], sum = 0, one = 1;
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        MPI_Request requests[8];
        for (int side = 0; side < 4; side++)
            MPI_Irecv(halos[side], EDGE, MPI_DOUBLE, neighbors[side], side ^ 1, MPI_COMM_WORLD, &requests[side]);
        for (int side = 0; side < 4; side++)
            MPI_Isend(edges[side], EDGE, MPI_DOUBLE, neighbors[side], side, MPI_COMM_WORLD, &requests[4 + side]);
        MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
        MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("%.6e s\n", MPI_Wtime());
    MPI_Finalize();
    return sum != size;
}
