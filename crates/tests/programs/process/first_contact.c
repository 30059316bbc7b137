/* The first message between two ranks, which learn each other's process ids through rank 2. It leaves while its sender
 * is not in MPI, and it waits for a receiver that is stopped for longer than TUTTI_LINK_TIMEOUT.
 * Ranks: custom */
#include "check.h"


int main(void) {
    sigset_t signals;
    sigemptyset(&signals), sigaddset(&signals, SIGUSR1), sigprocmask(SIG_BLOCK, &signals, NULL);
    start();
    int pids[4], seven = 7;
    if (rank == 2) {
        FOR(other, 4) pids[other] = other == 2 ? 0 : receive_int(other, 0, WORLD);
        FOR(other, 2) MPI_Send(pids, 4, MPI_INT, other, 0, WORLD);
        return MPI_Finalize();
    }
    send_int(getpid(), 2, 0, WORLD);
    if (rank < 2) MPI_Recv(pids, 4, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);

    if (rank == 0) {
        MPI_Request request = GET(MPI_Request, MPI_Isend, &seven, 1, MPI_INT, 1, 0, WORLD);
        EQUAL(GET(int, sigwait, &signals), SIGUSR1);
        await(&request);
        MPI_Ssend(INTS(8), 1, MPI_INT, 3, 0, WORLD);
    } else if (rank == 1) {
        EQUAL(receive_int(0, 0, WORLD), 7);
        kill(pids[3], SIGSTOP), usleep(50000), kill(pids[0], SIGUSR1);
        usleep(2500000), kill(pids[3], SIGCONT);
    } else {
        EQUAL(receive_int(0, 0, WORLD), 8);
    }
    return MPI_Finalize();
}
