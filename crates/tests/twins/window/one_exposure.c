/* Two origins put to one place within one exposure epoch, and not in one each.
 * Ranks: 3
 * Report: two accesses to a window conflict, and nothing orders them [conflict]
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Win window = new_window();
    MPI_Group all = GET(MPI_Group, MPI_Comm_group, WORLD);
    if (rank == 0) {
        FOR(turn, WRONG ? 1 : 2) {
            MPI_Win_post(GET(MPI_Group, MPI_Group_incl, all, WRONG ? 2 : 1, INTS(1 + turn, 2)), 0, window);
            MPI_Win_wait(window);
        }
    } else {
        MPI_Win_start(GET(MPI_Group, MPI_Group_incl, all, 1, INTS(0)), 0, window);
        MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* here */
        MPI_Win_complete(window);
    }
    MPI_Win_free(&window);
    return MPI_Finalize();
}
