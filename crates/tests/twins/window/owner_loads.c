/* A rank reads its halo, in the middle of its window, before the exposure epoch has ended.
 * Needs watchpoints. Unoptimized.
 * Report: a rank uses bytes of its window while an access does [conflict]
 * Report: load at @2 (main): reads byte 2000 of its window
 */
#include "../twin.h"

int main(void) {
    start();
    static int cells[1000];
    int sum = 0;
    MPI_Win window = GET(MPI_Win, MPI_Win_create, cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, WORLD);
    MPI_Group world = GET(MPI_Group, MPI_Comm_group, WORLD), other;
    MPI_Group_excl(world, 1, &rank, &other);
    FOR(step, 5) {
        MPI_Win_post(other, 0, window);
        MPI_Win_start(other, 0, window);
        MPI_Put(&step, 1, MPI_INT, 1 - rank, 500, 1, MPI_INT, window); /* here */
        MPI_Win_complete(window);
        if (!WRONG) MPI_Win_wait(window);
        sum += cells[500]; /* here */
        if (WRONG) MPI_Win_wait(window);
    }
    MPI_Group_free(&other), MPI_Group_free(&world);
    MPI_Win_free(&window);
    return MPI_Finalize() + (!WRONG && sum != 10);
}
