/* Prints the seconds that each collective takes in a simulator: collectives NAME BYTES [NAME BYTES...]
 *
 * BYTES is the length of a vector or, where each rank has a block, of one block. All ranks enter at one
 * instant of virtual time, and nothing else is sent until the last has left. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TURN = 10 }; /* seconds that no collective outlasts */

static void sleep_until(double time) {
    double left = time - MPI_Wtime();
    if (left < 0) MPI_Abort(MPI_COMM_WORLD, 1);
    struct timespec span = {(time_t)left, (long)((left - (time_t)left) * 1e9)};
    nanosleep(&span, NULL);
}

/* Gives rank 0 the greatest value, with no collective: a simulator may be unable to finish that one. */
static double greatest(double value, int rank, int size) {
    for (int bit = 1; bit < size; bit *= 2) {
        double theirs = 0;
        if (rank % (2 * bit) == bit) MPI_Send(&value, 1, MPI_DOUBLE, rank - bit, 0, MPI_COMM_WORLD);
        if (rank % (2 * bit) == 0 && rank + bit < size)
            MPI_Recv(&theirs, 1, MPI_DOUBLE, rank + bit, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (theirs > value) value = theirs;
    }
    return value;
}

static void call(const char *name, double *in, double *out, int count) {
    MPI_Datatype type = MPI_DOUBLE;
    MPI_Comm all = MPI_COMM_WORLD;
    if (!strcmp(name, "barrier")) MPI_Barrier(all);
    else if (!strcmp(name, "bcast")) MPI_Bcast(out, count, type, 0, all);
    else if (!strcmp(name, "reduce")) MPI_Reduce(in, out, count, type, MPI_SUM, 0, all);
    else if (!strcmp(name, "allreduce")) MPI_Allreduce(in, out, count, type, MPI_SUM, all);
    else if (!strcmp(name, "gather")) MPI_Gather(in, count, type, out, count, type, 0, all);
    else if (!strcmp(name, "scatter")) MPI_Scatter(in, count, type, out, count, type, 0, all);
    else if (!strcmp(name, "allgather")) MPI_Allgather(in, count, type, out, count, type, all);
    else if (!strcmp(name, "alltoall")) MPI_Alltoall(in, count, type, out, count, type, all);
    else if (!strcmp(name, "reduce_scatter")) MPI_Reduce_scatter_block(in, out, count, type, MPI_SUM, all);
    else MPI_Abort(all, 2);
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 1; i + 1 < argc; i += 2) {
        const char *name = argv[i];
        int count = atoi(argv[i + 1]) / sizeof(double);
        int is_vector = !strcmp(name, "bcast") || !strcmp(name, "reduce") || !strcmp(name, "allreduce");
        size_t room = (size_t)count * (is_vector ? 1 : size) + 1;
        double *in = calloc(room, sizeof(double)), *out = calloc(room, sizeof(double));
        /* SMPI's mpich selector surveys the hosts in the first of these three, which is not to be timed. */
        if (is_vector) call("reduce", in, out, 1);
        sleep_until(i * TURN);
        call(name, in, out, count);
        double seconds = MPI_Wtime() - i * TURN;
        free(in), free(out);
        sleep_until((i + 1) * TURN);
        seconds = greatest(seconds, rank, size);
        if (rank == 0) printf("%.9f\n", seconds), fflush(stdout);
    }
    return MPI_Finalize();
}
