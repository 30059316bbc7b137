/* MPI_Finalize returns only once the connected jobs have called it too.
 * Ranks: alone 2 */
#include "check.h"


static volatile sig_atomic_t heard;

static void hear(int number) { heard = number; }

int main(int argc, char **argv) {
    signal(SIGUSR1, hear);
    start();
    MPI_Comm parents = GET(MPI_Comm, MPI_Comm_get_parent);
    if (parents != MPI_COMM_NULL) {
        int pids[2];
        MPI_Gather(NULL, 0, MPI_INT, pids, 1, MPI_INT, MPI_ROOT, parents);
        usleep(200000);
        FOR(parent, GET(int, MPI_Comm_remote_size, parents)) kill(pids[parent], SIGUSR1);
        return MPI_Finalize();
    }
    MPI_Comm child;
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &child, MPI_ERRCODES_IGNORE);
    MPI_Gather(INTS(getpid()), 1, MPI_INT, NULL, 0, MPI_INT, 0, child);
    MPI_Finalize();
    EQUAL(heard, SIGUSR1);
}
