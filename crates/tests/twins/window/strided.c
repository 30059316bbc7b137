/* Strided puts may interleave, but not meet.
 * Report: two accesses to a window conflict, and nothing orders them [conflict]
 * Report: both use its bytes 8 to 11
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int data[3] = {0};
    MPI_Datatype evens = committed(GET(MPI_Datatype, MPI_Type_vector, 3, 1, 2, MPI_INT));
    MPI_Win_fence(0, window);
    MPI_Put(data, 3, MPI_INT, 0, rank * (WRONG ? 2 : 1), 1, evens, window); /* here */
    MPI_Win_fence(0, window);
    MPI_Type_free(&evens);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
