/* The last rank is killed after the given seconds, before it has talked to any other. The others wait for it, and do not
 * mind Hydra's SIGUSR1. With the argument "late", none is killed, and one stays on after the others have exited. With
 * "finalize", the others wait in MPI_Finalize.
 * Ranks: custom */
#include "check.h"

int main(int argc, char **argv) {
    signal(SIGUSR1, SIG_IGN);
    start();
    if (argc > 1 && !strcmp(argv[1], "late")) {
        sleep(2);
        MPI_Finalize();
        return sleep(rank == 0 ? 6 : 0);
    }
    if (rank == size - 1) sleep(argc > 1 ? atoi(argv[1]) : 0), raise(SIGKILL);
    if (argc < 2 || strcmp(argv[1], "finalize")) MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
