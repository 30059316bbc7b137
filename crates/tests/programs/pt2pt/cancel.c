/* Receives and unmatched sends of any size can be cancelled; matched ones complete.
 * Ranks: 1 2 */
#include "check.h"

static bool cancelled(MPI_Request *request) {
    MPI_Cancel(request);
    MPI_Status status = GET(MPI_Status, MPI_Wait, request);
    return GET(int, MPI_Test_cancelled, &status);
}

static void receives(void) {
    int value = -1;
    MPI_Request request = GET(MPI_Request, MPI_Irecv, &value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD);
    CHECK(cancelled(&request));
    MPI_Recv_init(&value, 1, MPI_INT, previous_rank(), 0, WORLD, &request), MPI_Start(&request);
    CHECK(cancelled(&request) && value == -1);
    MPI_Start(&request), MPI_Barrier(WORLD);
    MPI_Ssend(INTS(7), 1, MPI_INT, next_rank(), 0, WORLD), MPI_Barrier(WORLD);
    CHECK(!cancelled(&request) && value == 7);
    MPI_Request_free(&request);
}

static void sends(int count, bool synchronous) {
    CONTEXT("(count %d, synchronous %d)", count, synchronous);
    int *out = sequence(count, 0), *in = sequence(count, 1), found;
    MPI_Request request;
    (synchronous ? MPI_Issend : MPI_Isend)(out, count, MPI_INT, next_rank(), 1, WORLD, &request);
    MPI_Barrier(WORLD);
    CHECK(cancelled(&request));
    MPI_Barrier(WORLD);
    MPI_Iprobe(previous_rank(), 1, WORLD, &found, MPI_STATUS_IGNORE), CHECK(!found);
    MPI_Barrier(WORLD);

    (synchronous ? MPI_Issend : MPI_Isend)(out, count, MPI_INT, next_rank(), 1, WORLD, &request);
    MPI_Recv(in, count, MPI_INT, previous_rank(), 1, WORLD, MPI_STATUS_IGNORE), MPI_Barrier(WORLD);
    CHECK(!cancelled(&request));
    IS_SEQUENCE(in, count, 0);
    free(out), free(in);
}

int main(void) {
    start();
    receives();
    FOR(synchronous, 2)
        for (int count = 0; count < 3000000; count = 12 * count + 1) sends(count, synchronous);
    return MPI_Finalize();
}
