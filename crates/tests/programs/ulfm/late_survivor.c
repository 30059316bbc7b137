/* A collective gives up on a survivor that has not entered it, whose message then never reaches the buffer.
 *
 * Ranks: 3
 * Survives deaths.
 */
#include "ulfm.h"

enum { ROOT, LATE, VICTIM };

int main(void) {
    sigset_t go;
    sigemptyset(&go), sigaddset(&go, SIGUSR1), sigprocmask(SIG_BLOCK, &go, NULL);
    start();
    return_errors();
    int *data = sequence(LONG, 1), *room = sequence(3 * LONG, 0), pid = getpid(), received;

    /* The late rank waits outside MPI, so it has not heard of the death when it sends. */
    if (rank == ROOT) WORKS(MPI_Recv(&pid, 1, MPI_INT, LATE, 0, WORLD, MPI_STATUS_IGNORE));
    if (rank == LATE) {
        WORKS(MPI_Ssend(&pid, 1, MPI_INT, ROOT, 0, WORLD));
        sigwait(&go, &received);
    }
    int result = MPI_Gatherv(data, LONG, MPI_INT, room, INTS(LONG, LONG, LONG), INTS(0, LONG, 2 * LONG),
                             MPI_INT, ROOT, WORLD);
    if (rank == VICTIM) raise(SIGKILL);
    GIVES(FAILED, result);

    FOR(i, 3 * LONG) room[i] = -1;
    if (rank == ROOT) kill(pid, SIGUSR1);
    WORKS(MPI_Barrier(GET(MPI_Comm, MPIX_Comm_shrink, WORLD)));
    FOR(i, 3 * LONG) EQUAL(room[i], -1);
    return finish(1);
}
