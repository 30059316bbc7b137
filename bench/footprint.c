/* Measures what an MPI costs apart from time, and prints one figure.
 * Usage: mpiexec -n 2 footprint CASE */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { MESSAGES = 100000, IDLE_SECONDS = 2, DATA = 0, SIGNAL = 1 };

static int rank;

static double resident_bytes(void) {
    long pages;
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!statm || fscanf(statm, "%*d %ld", &pages) != 1) MPI_Abort(WORLD, 2);
    fclose(statm);
    return (double)pages * sysconf(_SC_PAGESIZE);
}

/* Rank 1 waits until rank 0 gets here. */
static void follow_rank_0(void) {
    if (rank == 0) MPI_Send(NULL, 0, MPI_BYTE, 1, SIGNAL, WORLD);
    else MPI_Recv(NULL, 0, MPI_BYTE, 0, SIGNAL, WORLD, MPI_STATUS_IGNORE);
}

static double bytes_per_unexpected_message(void) {
    double before = resident_bytes();
    MPI_Barrier(WORLD);
    for (double i = 0; rank == 0 && i < MESSAGES; i++) MPI_Send(&i, 1, MPI_DOUBLE, 1, DATA, WORLD);
    follow_rank_0();
    double growth = resident_bytes() - before;
    for (double i = 0, got; rank == 1 && i < MESSAGES; i++) {
        MPI_Recv(&got, 1, MPI_DOUBLE, 0, DATA, WORLD, MPI_STATUS_IGNORE);
        if (got != i) MPI_Abort(WORLD, 2);
    }
    return growth / MESSAGES;
}

static double percent_of_a_core_while_blocked(void) {
    clock_t before = clock();
    if (rank == 0) sleep(IDLE_SECONDS);
    follow_rank_0();
    return 100.0 * (clock() - before) / CLOCKS_PER_SEC / IDLE_SECONDS;
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "";
    double figure;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Barrier(WORLD);
    if (!strcmp(name, "unexpected-8B")) figure = bytes_per_unexpected_message();
    else if (!strcmp(name, "resident")) figure = resident_bytes() / (1 << 20);
    else if (!strcmp(name, "idle")) figure = percent_of_a_core_while_blocked();
    else return fprintf(stderr, "footprint: no case %s\n", name), MPI_Abort(WORLD, 2);
    if (rank == 1) printf("%.4f\n", figure);
    return MPI_Finalize();
}
