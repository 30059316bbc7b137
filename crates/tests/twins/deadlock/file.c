/* Only the rank that has data calls a collective write.
 * Report:   rank 0 waits in MPI_File_write_at_all at @1 (main) for rank 1 to join the collective on file "/dev/null"
 * Report:   rank 1 waits in MPI_Barrier at @2 (main) for rank 0 to join the collective on MPI_COMM_WORLD
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_File file = GET(MPI_File, MPI_File_open, WORLD, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL);
    if (!WRONG || rank == 0) MPI_File_write_at_all(file, 0, &value, rank == 0, MPI_INT, IGNORE); /* here */
    MPI_Barrier(WORLD); /* here */
    MPI_File_close(&file);
    return MPI_Finalize();
}
