/* Steps of work and of messages, for checking profiles and energy.
 *
 *   steps STEPS FLOPS BYTES
 *
 * In each step the ranks compute for different times, and then each passes a message to the next by MPI_Sendrecv, and
 * one back by blocking calls. Every rank prints when it has finished.
 * Ranks: custom */
#include <assert.h>
#include <mpi.h>
#include <smpi/smpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    assert(argc == 4);
    int steps = atoi(argv[1]), bytes = atoi(argv[3]), next = (rank + 1) % size, last = (rank + size - 1) % size;
    char *out = calloc((size_t)bytes + 1, 1), *in = malloc((size_t)bytes + 1);

    for (int step = 0; step < steps; step++) {
        smpi_execute_flops(atof(argv[2]) * (1 + (rank + step) % 3));
        if (size == 1) continue;
        MPI_Sendrecv(out, bytes, MPI_BYTE, next, 0, in, bytes, MPI_BYTE, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank < size - 1) MPI_Recv(in, bytes, MPI_BYTE, next, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank > 0) (step % 2 ? MPI_Ssend : MPI_Send)(out, bytes / 2, MPI_BYTE, last, 1, MPI_COMM_WORLD);
    }
    printf("%d %.9e\n", rank, MPI_Wtime());
    free(out);
    free(in);
    return MPI_Finalize();
}
