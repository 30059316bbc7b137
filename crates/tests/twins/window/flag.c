/* A flag in the window orders two accesses, but only for a rank that looks at it.
 * Report: two accesses to a window conflict, and nothing orders them [conflict]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int data = 1, flag = 0;
    MPI_Win_lock_all(0, window);
    if (rank == 0) {
        MPI_Put(&data, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* here */
        MPI_Win_flush(0, window);
        MPI_Accumulate(&data, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_REPLACE, window);
    } else {
        while (!WRONG && !flag) {
            MPI_Fetch_and_op(NULL, &flag, MPI_INT, 0, 1, MPI_NO_OP, window);
            MPI_Win_flush(0, window);
        }
        MPI_Get(&data, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* here */
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
