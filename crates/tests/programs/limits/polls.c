/* Rank 0 probes in vain after more and more peers have sent to it, for callgrind to count the instructions in `counted`.
 * It prints the number of those peers for each such call.
 * Ranks: custom */
#include "check.h"

enum { SETTLING = 5000, TURNS = 40, NEVER_SENT = 1 };

static void probe(void) {
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, NEVER_SENT, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
}

__attribute__((noinline)) void counted(void) { probe(); }

static void hear_from(int peers) {
    FOR(i, peers) send_int(true, i + 1, 0, WORLD);
    FOR(i, peers) receive_int(MPI_ANY_SOURCE, 0, WORLD);
}

int main(void) {
    start();
    if (rank > 0) {
        while (receive_int(0, 0, WORLD)) send_int(rank, 0, 0, WORLD);
        return MPI_Finalize();
    }
    const int peers[] = {2, 16, size - 1};
    FOR(step, LENGTH(peers)) {
        hear_from(peers[step]);
        FOR(i, SETTLING) probe();
        FOR(i, TURNS) printf("%d\n", peers[step]), counted();
    }
    /* Those that are no longer polled are still heard. */
    hear_from(size - 1);
    FOR(i, size - 1) send_int(false, i + 1, 0, WORLD);
    return MPI_Finalize();
}
