/* Usage: calls sendrecv|allreduce COUNT. Prints the microseconds of one call on so many doubles, which begin 8 bytes
 * into an allocation. calls.F90 and calls.py do the same. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    int rank, size, count = atoi(argv[2]), reduces = !strcmp(argv[1], "allreduce");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double *out = (double *)calloc(count + 1, sizeof *out) + 1, *in = (double *)calloc(count + 1, sizeof *in) + 1;
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, calls = 1;
    double seconds = 0;
    while (seconds < 0.02) {
        calls *= 2;
        for (int i = 0; i < count; i++) out[i] = calls;
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        for (int i = 0; i < calls; i++)
            if (reduces) MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
            else
                MPI_Sendrecv(out, count, MPI_DOUBLE, next, 0, in, count, MPI_DOUBLE, previous, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
        double own = MPI_Wtime() - start;
        if (in[count - 1] != calls * (reduces ? size : 1)) MPI_Abort(MPI_COMM_WORLD, 2);
        MPI_Allreduce(&own, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("%.4f\n", seconds * 1e6 / calls);
    return MPI_Finalize();
}
