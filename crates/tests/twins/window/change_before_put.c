/* Bytes that change before a put is issued have had a store, though the put then overwrites that.
 * Report: a rank's window changes while an access uses those bytes [conflict]
 */
#include "../twin.h"

int main(void) {
    start();
    static int cells[1000];
    atomic_int *has_looked;
    MPI_Aint bytes;
    int unit;
    MPI_Win shared,
        window = GET(MPI_Win, MPI_Win_create, cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, WORLD);
    MPI_Win_allocate_shared(sizeof *has_looked, 1, MPI_INFO_NULL, WORLD, &has_looked, &shared);
    *has_looked = 0;
    MPI_Win_shared_query(shared, 1, &bytes, &unit, &has_looked);
    MPI_Win_fence(0, window);
    if (rank == 0) {
        while (!*has_looked) usleep(1000);
        MPI_Put(&size, 1, MPI_INT, 1, 123, 1, MPI_INT, window); /* here */
    } else {
        cells[WRONG ? 123 : 124] = 7;
        MPI_Comm_size(WORLD, &size); /* here */
        *has_looked = 1;
    }
    MPI_Win_fence(0, window);
    MPI_Win_free(&shared), MPI_Win_free(&window);
    return MPI_Finalize();
}
