/* An optimizing compiler may load what it does not use, so this is only a warning.
 * Needs watchpoints.
 * Report: warning: the program seems to touch a buffer that a pending operation writes [possible-race]
 */
#include "../twin.h"

int main(void) {
    start();
    volatile double halo[100] = {0}, edge[100] = {0};
    MPI_Request request;
    MPI_Irecv((double *)halo, 100, MPI_DOUBLE, 1 - rank, 0, WORLD, &request); /* here */
    MPI_Send((double *)edge, 100, MPI_DOUBLE, 1 - rank, 0, WORLD);
    if (!WRONG) await(&request);
    FOR(i, 100) edge[i] = halo[i]; /* here */
    await(&request);
    return MPI_Finalize();
}
