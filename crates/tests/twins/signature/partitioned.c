/* The two sides may cut a message differently, but must agree on its type.
 * Report: a send and its receive differ in type [signature]
 * Findings: 1 error and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    int data[8] = {0};
    MPI_Datatype type = WRONG ? MPI_FLOAT : MPI_INT;
    MPI_Request request;
    if (rank == 0) MPI_Psend_init(data, 4, 2, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request); /* here */
    else MPI_Precv_init(data, 2, 4, type, 0, 0, WORLD, MPI_INFO_NULL, &request); /* here */
    MPI_Start(&request);
    if (rank == 0) MPI_Pready_range(0, 3, request);
    await(&request);
    MPI_Request_free(&request);
    return MPI_Finalize();
}
