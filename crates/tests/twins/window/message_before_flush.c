/* A message says that a put is there, before a flush has made sure.
 * Report: two accesses to a window conflict, and nothing orders them [conflict]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    int data = 0;
    MPI_Win_lock_all(0, window);
    if (rank == 0) {
        MPI_Put(&data, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* here */
        if (!WRONG) MPI_Win_flush(0, window);
        send_int(0, 1, 0, WORLD);
    } else {
        receive_int(0, 0, WORLD);
        MPI_Get(&data, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* here */
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
