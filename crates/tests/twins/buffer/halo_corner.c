/* A row and a column of a halo share their corner. Two columns only interleave.
 * Ranks: 1
 * Report: two operations that are pending together receive into the same memory [overlapping-buffers]
 */
#include "../twin.h"

int main(void) {
    start();
    int grid[4][4], edge[4] = {0};
    MPI_Datatype column = committed(GET(MPI_Datatype, MPI_Type_vector, 4, 1, 4, MPI_INT));
    MPI_Request requests[3];
    MPI_Irecv(&grid[0][0], 1, column, 0, 0, WORLD, &requests[0]);
    MPI_Irecv(&grid[0][3], 1, column, 0, 1, WORLD, &requests[1]); /* here */
    MPI_Irecv(&grid[3][1], WRONG ? 3 : 2, MPI_INT, 0, 2, WORLD, &requests[2]); /* here */
    FOR(tag, 3) MPI_Send(edge, tag < 2 ? 4 : 2, MPI_INT, 0, tag, WORLD);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    MPI_Type_free(&column);
    return MPI_Finalize();
}
