/* A receive that nothing matches is not cancelled.
 * Ranks: 1
 * Report: a request was never completed [incomplete-request]
 */
#include "../twin.h"

int main(void) {
    start();
    static int data;
    MPI_Request request;
    MPI_Irecv(&data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request); /* here */
    if (!WRONG) MPI_Cancel(&request), await(&request);
    return MPI_Finalize(); /* here */
}
