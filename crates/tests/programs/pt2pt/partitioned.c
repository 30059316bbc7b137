/* Partitioned messages, cut differently on the two sides and started again.
 * Ranks: 1 3 */
#include "check.h"

enum { SENT_PARTS = 6, RECEIVED_PARTS = 4 };

static void exchange(int total, bool large) {
    CONTEXT("(total %d, large %d)", total, large);
    int *out = sequence(total, 0), *in = sequence(total, 0), part = total / RECEIVED_PARTS;
    MPI_Request requests[2];
    EITHER(large, MPI_Psend_init, out, SENT_PARTS, total / SENT_PARTS, MPI_INT, next_rank(), 0, WORLD,
           MPI_INFO_NULL, &requests[0]);
    EITHER(large, MPI_Precv_init, in, RECEIVED_PARTS, part, MPI_INT, previous_rank(), 0, WORLD, MPI_INFO_NULL,
           &requests[1]);
    for (int turn = 1; turn <= 3; turn++) {
        MPI_Startall(2, requests);
        MPI_Barrier(WORLD);
        if (total) CHECK(!GET(int, MPI_Parrived, requests[1], 0) && !is_done(&requests[0]));
        MPI_Barrier(WORLD);
        FOR(i, total) out[i] = turn + rank + i; /* a partition may be written until it is marked */
        MPI_Pready_list(2, INTS(5, 0), requests[0]);
        MPI_Pready_range(2, 4, requests[0]);
        MPI_Pready(1, requests[0]);
        FOR(p, RECEIVED_PARTS) {
            while (!GET(int, MPI_Parrived, requests[1], p)) continue;
            IS_SEQUENCE(in + p * part, part, turn + previous_rank() + p * part);
        }
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    CHECK(GET(int, MPI_Parrived, requests[1], 0)); /* as of any inactive request */
    FOR(i, 2) MPI_Request_free(&requests[i]);
}

int main(void) {
    start();
    FOR(large, 2) exchange(0, large), exchange(12, large), exchange(600000, large);
    return MPI_Finalize();
}
