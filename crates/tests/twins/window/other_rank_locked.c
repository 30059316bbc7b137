/* A get is from another rank than the locked one, and the program ignores the error.
 * Report: a window is not in the epoch that a call needs [epoch]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int data;
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Get(&data, 1, MPI_INT, WRONG ? 1 : 0, 0, 1, MPI_INT, window); /* here */
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
