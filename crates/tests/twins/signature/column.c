/* A column may be received as a longer row, but not as one of another type.
 * Report: a send and its receive differ in type [signature]
 * Report: 4 MPI_DOUBLE in a derived type
 * Report: 6 MPI_LONG
 * Findings: 1 error and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    double matrix[16] = {0};
    MPI_Datatype column = committed(GET(MPI_Datatype, MPI_Type_vector, 4, 1, 4, MPI_DOUBLE));
    if (rank == 0) MPI_Send(matrix, 1, column, 1, 0, WORLD); /* here */
    else MPI_Recv(matrix, 6, WRONG ? MPI_LONG : MPI_DOUBLE, 0, 0, WORLD, IGNORE); /* here */
    MPI_Type_free(&column);
    return MPI_Finalize();
}
