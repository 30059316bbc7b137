/* Where ranks are so many that they send through pools, receivers outside MPI hold up neither their senders nor any other send.
 * Needs shared memory.
 * Ranks: 40 */
#include "outside.h"

enum { PRESENT = 4, MESSAGES = 24, MOST = (64 << 10) / sizeof(int) };

static int count_of(int message) { return (int[]){1, 300, 2048, MOST, 0, 5}[message % 6]; }

int main(void) {
    start();
    share_step();
    int *out = sequence(MOST + MESSAGES, rank), *in = sequence(MOST, 0);
    /* The second turn starts from the small rings that the first has come back to. */
    FOR(turn, 2) {
        if (rank < PRESENT) {
            FOR(i, MESSAGES)
                FOR(to, size) MPI_Send(out + i, count_of(i), MPI_INT, to, i, WORLD);
            atomic_fetch_add(step, 1);
        } else {
            stay_outside_until((turn + 1) * PRESENT);
        }
        FOR(from, PRESENT)
            FOR(i, MESSAGES) {
                MPI_Status status;
                MPI_Recv(in, MOST, MPI_INT, from, MPI_ANY_TAG, WORLD, &status);
                EQUAL(status.MPI_TAG, i);
                IS_SEQUENCE(in, count_of(i), from + i);
            }
        MPI_Barrier(WORLD);
    }
    free(out), free(in);
    MPI_Win_free(&step_window);
    return MPI_Finalize();
}
