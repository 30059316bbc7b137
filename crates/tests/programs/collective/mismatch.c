/* Wrong arguments give errors on the ranks that would get wrong data, and the job goes on.
 * Ranks: 2 7 */
#include "check.h"

int main(void) {
    start();
    int *values = sequence(size + 2, 0), *ones = sequence(size, 0), *places = sequence(size, 0);
    FOR(i, size) ones[i] = 1;
    FAILS(rank == 0 ? MPI_SUCCESS : MPI_ERR_COUNT, MPI_Bcast(values, rank == 0 ? 1 : 2, MPI_INT, 0, WORLD));
    FAILS(rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE,
          MPI_Bcast(values, rank == 0 ? 2 : 1, MPI_INT, 0, WORLD));
    if (size == 2) {
        FAILS(rank == 0 ? MPI_ERR_COUNT : MPI_ERR_TRUNCATE,
              rank == 0 ? MPI_Allreduce(ones, values, 1, MPI_INT, MPI_SUM, WORLD) : MPI_Barrier(WORLD));
        FAILS(rank == 0 ? MPI_ERR_COUNT : MPI_ERR_TRUNCATE,
              MPI_Allreduce(MPI_IN_PLACE, values, 2 - rank, MPI_INT, MPI_SUM, WORLD));
    }

    FAILS(MPI_ERR_BUFFER, MPI_Allgather(values + rank, 1, MPI_INT, values, 1, MPI_INT, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Allgatherv(values + rank, 1, MPI_INT, values, ones, places, MPI_INT, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Gather(values + rank, 1, MPI_INT, values, 1, MPI_INT, rank, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Scatter(values, 1, MPI_INT, values + rank, 1, MPI_INT, rank, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Exscan(values, values, 1, MPI_INT, MPI_SUM, WORLD));

    /* Ranks that differ in whether a nonblocking or a blocking collective comes first are put up with. */
    if (rank == 0) MPI_Barrier(WORLD);
    MPI_Request request = GET(MPI_Request, MPI_Iallreduce, ones, values, 1, MPI_INT, MPI_SUM, WORLD);
    if (rank != 0) MPI_Barrier(WORLD);
    await(&request);
    EQUAL(values[0], size);
    EQUAL(sum_over(WORLD, 1), size);
    return MPI_Finalize();
}
