/* A nonblocking collective is forgotten.
 * Report: a request was never completed [incomplete-request]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request); /* here */
    if (!WRONG) await(&request);
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
