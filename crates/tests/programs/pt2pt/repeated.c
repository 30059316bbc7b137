/* Long messages of one size, again and again, so that they fill the bounce buffers, the ring, and both halves of a copy by the kernel.
 * Ranks: 2 */
#include "check.h"

enum { TURNS = 40, GUARD = 64 };

static void fill(unsigned char *bytes, int length, int seed) { FOR(i, length) bytes[i] = i * 7 + i / 251 + seed; }

/* Rank 0 sends `burst` messages for each one that comes back. */
static void bounce(int length, int burst) {
    unsigned char *out = malloc(length), *expected = malloc(length), *room = calloc(length + 2 * GUARD + 1, 1);
    unsigned char *in = room + GUARD + 1;
    FOR(turn, TURNS) {
        CONTEXT("turn %d of %d bytes", turn, length);
        fill(expected, length, turn);
        if (rank == (turn % (burst + 1) == burst)) {
            memcpy(out, expected, length);
            MPI_Send(out, length, MPI_BYTE, !rank, turn, WORLD);
            memset(out, 0, length);
        } else {
            MPI_Recv(in, length, MPI_BYTE, !rank, turn, WORLD, MPI_STATUS_IGNORE);
            CHECK(!memcmp(in, expected, length));
            FOR(i, GUARD) EQUAL(in[-1 - i] | in[length + i], 0);
        }
    }
    free(out), free(expected), free(room);
}

int main(void) {
    start();
    const int lengths[] = {2048, 2049, 8193, 16385, 40001, 65536, 65537, 300007};
    FOR(i, LENGTH(lengths)) bounce(lengths[i], 1), bounce(lengths[i], 19);
    return MPI_Finalize();
}
