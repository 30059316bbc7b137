/* MPI_MODE_SEQUENTIAL, on a plain file and on a pipe.
 * Ranks: alone 3 */
#include "files.h"

static void plain_file(void) {
    int back[16];
    MPI_File file =
        opened("tape", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, IGNORED);
    view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT);
    EQUAL(GET(MPI_Offset, MPI_File_get_byte_offset, file, 0), size * sizeof(int));
    MPI_File_write_ordered(file, INTS(size + rank), 1, MPI_INT, IGNORED);
    EQUAL(contents("tape", back, sizeof back), 2 * size * sizeof(int));
    IS_SEQUENCE(back, 2 * size, 0);

    int unsupported = MPI_ERR_UNSUPPORTED_OPERATION;
    FILE_FAILS(file, unsupported, MPI_File_write(file, back, 1, MPI_INT, IGNORED));
    FILE_FAILS(file, unsupported, MPI_File_write_at_all(file, 0, back, 1, MPI_INT, IGNORED));
    FILE_FAILS(file, unsupported, MPI_File_seek(file, 0, MPI_SEEK_SET));
    FILE_FAILS(file, unsupported, MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    FILE_FAILS(file, unsupported, MPI_File_get_position_shared(file, &(MPI_Offset){0}));
    FILE_FAILS(file, unsupported, MPI_File_set_size(file, 0));
    MPI_File_preallocate(file, 100);
    EQUAL(GET(MPI_Offset, MPI_File_get_size, file), 100);
    FILE_FAILS(file, MPI_ERR_ARG, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    MPI_File_close(&file);
}

static void pipe_in_order(void) {
    int back[2] = {-1, -1};
    MPI_Status status;
    if (rank == 0) CHECK(mkfifo("pipe", 0600) == 0);
    /* With both ends held open, neither open below waits for the other. */
    int ends = rank == 0 ? open("pipe", O_RDWR) : -1;
    MPI_File writer = opened("pipe", MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    MPI_File reader = opened("pipe", MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE);
    if (rank == 0) close(ends);
    MPI_File_write_ordered(writer, INTS(2 * rank, 2 * rank + 1), 2, MPI_INT, IGNORED);
    MPI_File_close(&writer);
    MPI_File_read_ordered(reader, back, 2, MPI_INT, IGNORED);
    IS_SEQUENCE(back, 2, 2 * rank);
    MPI_File_read_shared(reader, back, 2, MPI_INT, &status);
    EQUAL(count_of(&status, MPI_INT), 0);
    MPI_File_close(&reader);
}

int main(void) {
    start_in_new_directory();
    plain_file();
    pipe_in_order();
    return finish();
}
