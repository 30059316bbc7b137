/* A copy of the window shows a store to any of its bytes, also one that the kernel makes.
 * Report: a rank's window changes while an access uses those bytes [conflict]
 * Report: finds that bytes 492 to 492 of its window have changed since its last call
 */
#include "../twin.h"

int main(void) {
    start();
    static int cells[1000];
    int value, ends[2];
    MPI_Win window = GET(MPI_Win, MPI_Win_create, cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, WORLD);
    EQUAL(pipe(ends), 0);
    EQUAL(write(ends[1], "x", 1), 1);
    MPI_Win_fence(0, window);
    if (rank == 0) {
        MPI_Put(&size, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
        MPI_Get(&value, 1, MPI_INT, 1, 123, 1, MPI_INT, window); /* here */
    } else {
        EQUAL(read(ends[0], &cells[WRONG ? 123 : 124], 1), 1);
        usleep(20000); /* so the put changes the window too */
    }
    MPI_Win_fence(0, window); /* here */
    MPI_Win_free(&window);
    return MPI_Finalize();
}
