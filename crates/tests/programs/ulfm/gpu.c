/* Messages and collectives in a GPU's memory work in a fault-tolerant job, and fail when a peer dies amid
 * them.
 *
 * Ranks: 3
 * Survives deaths.
 * Uses a GPU.
 */
#include "gpu.h"
#include "ulfm.h"

enum { BYTES = LONG * sizeof(int), MESSAGES = 12 };
static int *host, *data, *room;

static void works(MPI_Comm comm) {
    int me = rank_in(comm), count = size_of(comm);
    WORKS(MPI_Sendrecv(data, LONG, MPI_INT, (me + 1) % count, 0, room, LONG, MPI_INT,
                       (me + count - 1) % count, 0, comm, MPI_STATUS_IGNORE));
    copy_bytes(host, room, BYTES);
    IS_SEQUENCE(host, LONG, 0);
    WORKS(MPI_Allreduce(data, room, LONG, MPI_INT, MPI_SUM, comm));
    copy_bytes(host, room, BYTES);
    FOR(i, LONG) EQUAL(host[i], i * count);
}

int main(void) {
    start();
    return_errors();
    use_gpu(0);
    host = sequence(LONG, 0), data = copy_in(DEVICE, host, BYTES), room = allocate(DEVICE, MESSAGES * BYTES);
    works(WORLD);

    /* The victim starts more messages than are fetched at a time, and dies once the first has gone. */
    MPI_Request requests[MESSAGES + 1];
    MPI_Barrier(WORLD);
    if (rank == 2) {
        FOR(i, MESSAGES) MPI_Isend(data, LONG, MPI_INT, 0, 1, WORLD, &requests[i]);
        await(requests);
        raise(SIGKILL);
    }
    MPI_Isend(data, LONG, MPI_INT, 2, 2, WORLD, &requests[MESSAGES]);
    FOR(i, MESSAGES) MPI_Irecv(room + i * LONG, LONG, MPI_INT, 2, 1, WORLD, &requests[i]);
    FOR(i, MESSAGES + 1) {
        int code = MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        if (code != MPI_SUCCESS || rank == 1 || i == MESSAGES) {
            GIVES(FAILED, code);
        } else {
            copy_bytes(host, room + i * LONG, BYTES);
            IS_SEQUENCE(host, LONG, 0);
        }
    }
    GIVES(FAILED, MPI_Allreduce(data, room, LONG, MPI_INT, MPI_SUM, WORLD));
    works(GET(MPI_Comm, MPIX_Comm_shrink, WORLD));
    return finish(1);
}
