/* A partitioned send is freed between its start and its completion, which only an ordinary send may be.
 * Report: a partitioned request was freed while it was active [incomplete-request]
 */
#include "../twin.h"

int main(void) {
    start();
    static int data[2];
    MPI_Request request;
    if (rank == 0) {
        MPI_Psend_init(data, 2, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request); /* here */
    } else {
        MPI_Precv_init(data, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
    }
    MPI_Start(&request);
    if (rank == 0) MPI_Pready_range(0, 1, request);
    if (rank == 1 || !WRONG) await(&request);
    MPI_Request_free(&request); /* here */
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
