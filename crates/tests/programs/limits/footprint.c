/* A rank stays under 8 MiB, and an unexpected 8-byte message costs it under 128 bytes.
 * Needs shared memory.
 * Ranks: 2 */
#include "memory.h"

int main(void) {
    enum { MESSAGES = 200000 };
    start();
    EQUAL(sum_over(WORLD, 1), 2);
    long before = resident("VmRSS");
    CHECK(before < 8 << 20);
    if (rank == 0) {
        FOR(i, MESSAGES) MPI_Send(&(int64_t){i}, 1, MPI_INT64_T, 1, 0, WORLD);
        send_int(0, 1, 1, WORLD);
    } else {
        receive_int(0, 1, WORLD);
        long each = (resident("VmRSS") - before) / MESSAGES;
        CONTEXT("(%ld bytes each)", each), CHECK(each < 128);
        FOR(i, MESSAGES) {
            int64_t serial;
            MPI_Recv(&serial, 1, MPI_INT64_T, 0, 0, WORLD, MPI_STATUS_IGNORE);
            EQUAL(serial, i);
        }
    }
    return MPI_Finalize();
}
