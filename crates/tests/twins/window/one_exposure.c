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
            MPI_Group origins = GET(MPI_Group, MPI_Group_incl, all, WRONG ? 2 : 1, INTS(1 + turn, 2));
            MPI_Win_post(origins, 0, window);
            MPI_Group_free(&origins);
            MPI_Win_wait(window);
        }
    } else {
        MPI_Group target = GET(MPI_Group, MPI_Group_incl, all, 1, INTS(0));
        MPI_Win_start(target, 0, window);
        MPI_Group_free(&target);
        MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* here */
        MPI_Win_complete(window);
    }
    MPI_Group_free(&all);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
