/* Does what a simulation must refuse or report, as its argument says.
 * Ranks: custom */
#include "check.h"

static void *call_mpi(void *unused) {
    for (;;) GET(int, MPI_Comm_test_inter, WORLD);
    return unused;
}

int main(int argc, char **argv) {
    GET(int, MPI_Init_thread, NULL, NULL, MPI_THREAD_MULTIPLE);
    rank = rank_in(WORLD);
    if (!strcmp(argv[1], "threads")) {
        pthread_create(&(pthread_t){0}, NULL, call_mpi, NULL);
        for (;;) MPI_Barrier(WORLD);
    } else if (!strcmp(argv[1], "spawn")) {
        MPI_Comm children;
        MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
    } else if (!strcmp(argv[1], "crash") && rank == 1) {
        _exit(7);
    }
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
