/* The inner of two datatypes is never freed.
 * Ranks: 1
 * Options: --check
 * Status: 0
 * Report: warning: a datatype was never freed [leak]
 * Report: 0 errors and 1 warning
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Datatype inner, outer;
    MPI_Type_contiguous(2, MPI_INT, &inner); /* here */
    MPI_Type_vector(2, 1, 2, inner, &outer);
    if (!WRONG) MPI_Type_free(&inner);
    MPI_Type_free(&outer);
    return MPI_Finalize();
}
