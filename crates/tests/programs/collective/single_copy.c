/* The root of a wide gather, or of a long scatter, copies no block but its own.
 * Needs shared memory.
 * Ranks: 9
 * Environment: TUTTI_TOPOLOGY=core:16 */
#include "../tool/tool.h"

enum { KIB = 1024 / sizeof(int), ROOT = 4 };

static MPI_T_pvar_session session;
static MPI_T_pvar_handle copied;

/* Since the last call. */
static int ints_by_the_kernel(void) { return ASK(uint64_t, MPI_T_pvar_readreset, session, copied) / sizeof(int); }

static void gather(int count, int by_the_kernel) {
    int *block = sequence(count, rank * count), *all = sequence(size * count, -1);
    MPI_Gather(block, count, MPI_INT, all, count, MPI_INT, ROOT, WORLD);
    if (rank == ROOT) IS_SEQUENCE(all, size * count, 0);
    EQUAL(ints_by_the_kernel(), rank == ROOT ? by_the_kernel : 0);
    free(block), free(all);
}

static void scatter(int count, int by_the_kernel) {
    int *block = sequence(count, -1), *all = sequence(size * count, 0);
    MPI_Scatter(all, count, MPI_INT, block, count, MPI_INT, ROOT, WORLD);
    IS_SEQUENCE(block, count, rank * count);
    EQUAL(ints_by_the_kernel(), rank == ROOT ? 0 : by_the_kernel);
    free(block), free(all);
}

int main(void) {
    start_tools();
    start();
    session = ASK(MPI_T_pvar_session, MPI_T_pvar_session_create);
    copied = meter(session, "single_copy_bytes", MPI_T_PVAR_CLASS_AGGREGATE);
    OK(MPI_T_pvar_start(session, copied));
    MPI_Barrier(WORLD);
    gather(32 * KIB - 1, 0);
    gather(32 * KIB, (size - 1) * 32 * KIB);
    gather(1024 * KIB, (size - 1) * 1024 * KIB);
    scatter(32 * KIB, 0);
    scatter(1024 * KIB, 1024 * KIB);
    return MPI_Finalize();
}
