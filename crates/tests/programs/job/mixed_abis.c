/* One rank of a job whose programs have different ABIs, and so different numbers for the same constants. It prints what
 * its library calls itself. With the macro JULIA, it has the symbol that tells of that interpreter.
 * Ranks: custom
 */
#include "check.h"

#ifdef JULIA
void jl_ver_major(void) {}
#endif

int main(void) {
    start();
    int got = -1, before = (rank + size - 1) % size;
    MPI_Status status;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 7, &got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    CHECK(got == before && status.MPI_SOURCE == before && status.MPI_TAG == 7);

    MPI_Comm reversed = GET(MPI_Comm, MPI_Comm_split, WORLD, 0, -rank);
    EQUAL(GET(int, MPI_Comm_rank, reversed), size - 1 - rank);
    MPI_Comm_free(&reversed);

    int *cell;
    MPI_Win win = GET(MPI_Win, MPI_Win_allocate, sizeof *cell, sizeof *cell, MPI_INFO_NULL, WORLD, &cell);
    *cell = 0;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    FOR(target, size) MPI_Accumulate(&size, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    EQUAL(*cell, size * size);
    MPI_Win_free(&win);

    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File file = GET(MPI_File, MPI_File_open, WORLD, "ranks", mode, MPI_INFO_NULL);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    MPI_File_read_ordered(file, &got, 1, MPI_INT, MPI_STATUS_IGNORE);
    EQUAL(got, rank);
    MPI_File_close(&file);

    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    GET(int, MPI_Get_library_version, version);
    puts(version);
    MPI_Finalize();
}
