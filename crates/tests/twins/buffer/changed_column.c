/* The gaps of a datatype may be written while it is being sent, but not its data.
 * Report: a buffer was changed while it was being sent [changed-buffer]
 */
#include "../twin.h"

int main(void) {
    start();
    int matrix[4][4] = {0};
    MPI_Datatype column = committed(GET(MPI_Datatype, MPI_Type_vector, 4, 1, 4, MPI_INT));
    MPI_Request request;
    if (rank == 0) {
        MPI_Send_init(matrix, 1, column, 1, 0, WORLD, &request); /* here */
        matrix[1][0] = 1;
        MPI_Start(&request);
        matrix[2][WRONG ? 0 : 1] = 1;
        MPI_Wait(&request, IGNORE); /* here */
        MPI_Request_free(&request);
    } else {
        MPI_Recv(matrix, 4, MPI_INT, 0, 0, WORLD, IGNORE);
    }
    MPI_Type_free(&column);
    return MPI_Finalize();
}
