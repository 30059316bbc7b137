/* A datatype whose entries overlap may be sent, but not received.
 * Report: a datatype whose entries overlap [overlapping-buffers]
 */
#include "../twin.h"

int main(void) {
    start();
    int data[4] = {0};
    MPI_Datatype type =
        committed(GET(MPI_Datatype, MPI_Type_vector, 2, 2, rank == 0 || WRONG ? 1 : 2, MPI_INT));
    if (rank == 0) MPI_Send(data, 1, type, 1, 0, WORLD);
    else MPI_Recv(data, 1, type, 0, 0, WORLD, IGNORE); /* here */
    MPI_Type_free(&type);
    return MPI_Finalize();
}
