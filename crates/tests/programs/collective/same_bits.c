/* A floating-point sum has the same bits on every rank, at every count and in every call.
 * Ranks: 3 6 13 */
#include "check.h"

enum { MOST = 300000, KINDS = 16 };

/* Magnitudes far apart, so that each order of adding rounds differently. */
static double term(int i) {
    unsigned hash = (rank * KINDS + i % KINDS + 1) * 2654435761u;
    return (hash % 2 ? 1.0 : -1.0) * (1 << hash % 23) / (hash % 1009 + 1);
}

static double terms[MOST], sums[MOST], expected[KINDS];

static void check_sums(int first, int count) {
    FOR(i, count) CHECK(!memcmp(&sums[i], &expected[(first + i) % KINDS], sizeof(double)));
    memset(sums, 0, count * sizeof *sums);
}

int main(void) {
    start();
    FOR(i, MOST) terms[i] = term(i);
    FOR(i, KINDS) MPI_Allreduce(&terms[i], &expected[i], 1, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Bcast(expected, KINDS, MPI_DOUBLE, 0, WORLD);
    for (int count = 1; count <= MOST; count = 3 * count + 1) {
        CONTEXT("(count %d)", count);
        MPI_Allreduce(terms, sums, count, MPI_DOUBLE, MPI_SUM, WORLD);
        check_sums(0, count);
        MPI_Request request =
            GET(MPI_Request, MPI_Iallreduce, terms, sums, count, MPI_DOUBLE, MPI_SUM, WORLD);
        await(&request);
        check_sums(0, count);
        MPI_Reduce(terms, sums, count, MPI_DOUBLE, MPI_SUM, count % size, WORLD);
        if (rank == count % size) check_sums(0, count);
        MPI_Reduce_scatter_block(terms, sums, count / size, MPI_DOUBLE, MPI_SUM, WORLD);
        check_sums(count / size * rank, count / size);
    }
    return MPI_Finalize();
}
