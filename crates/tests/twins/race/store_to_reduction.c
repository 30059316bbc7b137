/* The result of a persistent reduction is cleared after its start.
 * Needs watchpoints.
 * Report: the program touches a buffer that a pending operation writes [race]
 * Report: store at @2 (main): touches its byte 0, and its data changes
 */
#include "../twin.h"

int main(void) {
    start();
    int one = 1, sum = 0;
    MPI_Request request;
    MPI_Allreduce_init(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request); /* here */
    FOR(step, 3) {
        if (!WRONG) sum = -1;
        MPI_Start(&request);
        if (WRONG) sum = -1 - step; /* here */
        await(&request);
    }
    MPI_Request_free(&request);
    return MPI_Finalize();
}
