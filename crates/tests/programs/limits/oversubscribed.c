/* Many more ranks than cores.
 * Needs shared memory.
 * Ranks: 256 */
#include "check.h"

int main(void) {
    start();
    int *out = sequence(size, rank), *in = sequence(size, -1);
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
    IS_SEQUENCE(in, size, rank);
    MPI_Comm row = GET(MPI_Comm, MPI_Comm_split, WORLD, rank / 16, 0);
    FOR(i, 10) CHECK(sum_over(WORLD, i) == size * i && sum_over(row, i) == 16 * i);
    MPI_Comm_free(&row);

    if (rank > 0) EQUAL(receive_int(previous_rank(), 0, WORLD), rank);
    send_int(rank + 1, next_rank(), 0, WORLD);
    if (rank == 0) EQUAL(receive_int(previous_rank(), 0, WORLD), size);
    return MPI_Finalize();
}
