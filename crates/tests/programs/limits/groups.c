/* Taking and freeing a communicator's group costs no memory, while other groups come and go too.
 * Ranks: 1 */
#include "memory.h"

int main(void) {
    start();
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_split, WORLD, 0, 0);
    MPI_Group self = GET(MPI_Group, MPI_Comm_group, SELF);
    long before = resident("VmRSS");
    FOR(turn, 600000) {
        MPI_Group made = GET(MPI_Group, MPI_Group_incl, self, 1, INTS(0)), taken = GET(MPI_Group, MPI_Comm_group, comm);
        MPI_Group_free(&taken), MPI_Group_free(&made);
    }
    CHECK(resident("VmRSS") - before < 1 << 20);
    MPI_Group_free(&self), MPI_Comm_free(&comm);
    return MPI_Finalize();
}
