/* A column is taken from the second row on, but has as many elements as the matrix has rows.
 * Ranks: 1
 * Report: a buffer is too small [buffer-size]
 * Report: need 104 bytes from byte 32 on, but `matrix` has 128, so 96 are left
 */
#include "../twin.h"

double matrix[4][4], room_after[4] = {1};

int main(void) {
    start();
    double out[4];
    MPI_Datatype column = committed(GET(MPI_Datatype, MPI_Type_vector, 4, 1, 4, MPI_DOUBLE));
    MPI_Gather(matrix[WRONG], 1, column, out, 4, MPI_DOUBLE, 0, WORLD); /* here */
    MPI_Type_free(&column);
    return MPI_Finalize();
}
