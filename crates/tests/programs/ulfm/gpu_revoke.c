/* A collective in which one rank works on the others' mapped buffers is revoked after each number of polls.
 * Nothing writes to a buffer once its call has ended.
 *
 * Ranks: 3
 * Needs shared memory.
 * Uses the mock GPU.
 */
#include "gpu.h"
#include "ulfm.h"

enum { COUNT = 70000, BYTES = COUNT * sizeof(int) };

int main(void) {
    start();
    return_errors();
    use_gpu(0);
    int *host = sequence(COUNT, 0), *marks = sequence(COUNT, -COUNT), *data = copy_in(DEVICE, host, BYTES);
    int *room = allocate(DEVICE, BYTES);
    for (int polls = 0, has_finished = 0; !has_finished; polls++) {
        CONTEXT("after %d polls", polls);
        MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
        MPI_Request request;
        MPI_Iallreduce(data, room, COUNT, MPI_INT, MPI_SUM, comm, &request);
        FOR(i, polls) {
            MPI_Barrier(WORLD);
            MPI_Request_get_status(request, &has_finished, MPI_STATUS_IGNORE);
        }
        MPI_Barrier(WORLD);
        /* The worker is the last to hear. */
        if (rank == 0) usleep(5000);
        if (rank == 1) MPIX_Comm_revoke(comm);
        int code = MPI_Wait(&request, MPI_STATUS_IGNORE);
        copy_bytes(host, room, BYTES);
        if (code == MPI_SUCCESS)
            FOR(i, COUNT) EQUAL(host[i], i * size);
        CHECK(code == MPI_SUCCESS || code == REVOKED);
        copy_bytes(room, marks, BYTES);
        has_finished = agreed(WORLD, code == MPI_SUCCESS);
        copy_bytes(host, room, BYTES);
        IS_SEQUENCE(host, COUNT, -COUNT);
        MPI_Comm_free(&comm);
    }
    return finish(0);
}
