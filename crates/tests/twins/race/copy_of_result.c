/* The result of an atomic operation is copied by the C library before the flush.
 * Needs watchpoints. Unoptimized.
 * Report: the program touches a buffer that a pending operation writes [race]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int one = 1, ticket, copy;
    size_t bytes = sizeof copy;
    MPI_Win_lock_all(0, window);
    MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, 0, MPI_SUM, window); /* here */
    if (!WRONG) MPI_Win_flush_local(0, window);
    memmove(&copy, &ticket, bytes); /* here */
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
