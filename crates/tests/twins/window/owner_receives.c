/* A rank receives into the bytes of a dynamic window that another puts to. A short message leaves them alone.
 * Report: a rank uses bytes of its window while an access does [conflict]
 * Report: writes 3 MPI_INT in its own window
 */
#include "../twin.h"

int main(void) {
    start();
    static int cells[4];
    int data[3] = {1, 2, 3};
    MPI_Aint third = (MPI_Aint)&cells[2];
    MPI_Win window = GET(MPI_Win, MPI_Win_create_dynamic, MPI_INFO_NULL, WORLD);
    MPI_Win_attach(window, cells, sizeof cells);
    MPI_Bcast(&third, 1, MPI_AINT, 1, WORLD);
    MPI_Win_fence(0, window);
    if (rank == 0) {
        MPI_Send(data, WRONG ? 3 : 2, MPI_INT, 1, 0, WORLD);
        MPI_Put(data, 1, MPI_INT, 1, third, 1, MPI_INT, window); /* here */
    } else {
        MPI_Recv(cells, 4, MPI_INT, 0, 0, WORLD, IGNORE); /* here */
    }
    MPI_Win_fence(0, window);
    MPI_Win_detach(window, cells);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
