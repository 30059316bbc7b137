/* What an atomic operation sends, or compares with, changes before the flush.
 * Report: a buffer was changed while it was being sent [changed-buffer]
 * Findings: 2 errors
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int step = 1, old = 0, results[2], both = 0;
    MPI_Win_lock_all(0, window);
    MPI_Fetch_and_op(&step, &results[0], MPI_INT, 0, 0, MPI_SUM, window);  /* here */
    MPI_Compare_and_swap(&size, &old, &results[1], MPI_INT, 0, 1, window); /* here */
    MPI_Compare_and_swap(&size, &both, &both, MPI_INT, 0, 1, window);
    if (WRONG) step++, old++;
    MPI_Win_flush(0, window); /* here */
    step++, old++;
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
