/* The inner of two datatypes is never freed.
 * Ranks: 1
 * Report: warning: a datatype was never freed [leak]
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
