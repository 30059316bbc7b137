/* The class of each mistake in opening and using a file, and the error handler that hears of it.
 * Ranks: alone 3 */
#include "files.h"

#include <sys/fsuid.h>

static MPI_File file, heard_file;
static int heard_code, ints[4];

#define OPEN_FAILS(class, name, amode)                                                             \
    do {                                                                                           \
        FILE_FAILS(MPI_FILE_NULL, class, MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file)); \
        EQUAL(file, MPI_FILE_NULL);                                                                \
    } while (0)

static void opening(void) {
    static char endless[5000];
    memset(endless, 'x', sizeof endless - 1);
    OPEN_FAILS(MPI_ERR_NO_SUCH_FILE, "missing", MPI_MODE_RDONLY);
    OPEN_FAILS(MPI_ERR_NO_SUCH_FILE, "missing/file", NEW);
    OPEN_FAILS(MPI_ERR_NO_SUCH_FILE, rank == size - 1 ? "missing" : "there", MPI_MODE_RDWR);
    OPEN_FAILS(MPI_ERR_FILE_EXISTS, "there", NEW);
    OPEN_FAILS(MPI_ERR_BAD_FILE, endless, NEW);
    OPEN_FAILS(MPI_ERR_BAD_FILE, "", NEW);
    OPEN_FAILS(MPI_ERR_BAD_FILE, ".", MPI_MODE_RDONLY);
    OPEN_FAILS(MPI_ERR_BAD_FILE, "there/file", NEW);
    OPEN_FAILS(MPI_ERR_ARG, rank == 0 ? NULL : "there", MPI_MODE_RDONLY);
    OPEN_FAILS(MPI_ERR_AMODE, "there", 0);
    OPEN_FAILS(MPI_ERR_AMODE, "there", MPI_MODE_RDONLY | MPI_MODE_RDWR);
    OPEN_FAILS(MPI_ERR_AMODE, "there", MPI_MODE_RDONLY | MPI_MODE_CREATE);
    OPEN_FAILS(MPI_ERR_AMODE, "there", MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL);
    if (size > 1) OPEN_FAILS(MPI_ERR_NOT_SAME, "there", rank == 0 ? MPI_MODE_RDONLY : MPI_MODE_RDWR);
    FILE_FAILS(MPI_FILE_NULL, MPI_ERR_COMM, MPI_File_open(MPI_COMM_NULL, "there", NEW, MPI_INFO_NULL, &file));
    FILE_FAILS(MPI_FILE_NULL, MPI_ERR_NO_SUCH_FILE, MPI_File_delete("missing", MPI_INFO_NULL));

    /* Permissions do not bind root, so it acts as nobody for a moment. */
    CHECK(chmod("there", 0) == 0);
    setfsuid(65534);
    OPEN_FAILS(MPI_ERR_ACCESS, "there", MPI_MODE_RDONLY);
    setfsuid(geteuid());
    MPI_Barrier(WORLD);
    CHECK(chmod("there", 0600) == 0);
}

static void using(void) {
    file = opened("there", MPI_MODE_RDONLY);
    FILE_FAILS(file, MPI_ERR_READ_ONLY, MPI_File_write(file, ints, 1, MPI_INT, IGNORED));
    FILE_FAILS(file, MPI_ERR_READ_ONLY, MPI_File_write_ordered(file, ints, 1, MPI_INT, IGNORED));
    FILE_FAILS(file, MPI_ERR_READ_ONLY, MPI_File_set_size(file, 0));
    MPI_File_close(&file);
    file = opened("there", MPI_MODE_WRONLY);
    MPI_Request request;
    FILE_FAILS(file, MPI_ERR_ACCESS, MPI_File_read_shared(file, ints, 1, MPI_INT, IGNORED));
    FILE_FAILS(file, MPI_ERR_ACCESS, MPI_File_iread_all(file, ints, 1, MPI_INT, &request));
    FILE_FAILS(file, MPI_ERR_IO, MPI_File_write_all_end(file, ints, IGNORED));
    MPI_File_write_all_begin(file, ints, 1, MPI_INT);
    FILE_FAILS(file, MPI_ERR_IO, MPI_File_write_all_begin(file, ints, 1, MPI_INT));
    MPI_File_write_all_end(file, ints, IGNORED);

    /* One rank's mistake reaches all. */
    view_interleaved(file);
    int last = rank == size - 1;
    FILE_FAILS(file, MPI_ERR_COUNT, MPI_File_write_all(file, ints, last ? -1 : 4, MPI_INT, IGNORED));
    FILE_FAILS(file, MPI_ERR_ARG, MPI_File_write_at_all(file, -last, ints, 4, MPI_INT, IGNORED));
    FILE_FAILS(file, MPI_ERR_BUFFER, MPI_File_write_ordered(file, last ? NULL : ints, 4, MPI_INT, IGNORED));
    FILE_FAILS(file, MPI_ERR_ARG, MPI_File_preallocate(file, -last));
    if (size > 1) {
        FILE_FAILS(file, MPI_ERR_NOT_SAME, MPI_File_set_size(file, rank));
        FILE_FAILS(file, MPI_ERR_NOT_SAME, MPI_File_set_atomicity(file, last));
        FILE_FAILS(file, MPI_ERR_NOT_SAME, MPI_File_seek_shared(file, rank, MPI_SEEK_SET));
    }
    MPI_File stale = file;
    MPI_File_close(&file);
    FILE_FAILS(MPI_FILE_NULL, MPI_ERR_FILE, MPI_File_sync(stale));
    FILE_FAILS(MPI_FILE_NULL, MPI_ERR_FILE, MPI_File_close(&file));
}

static void listen(MPI_File *on, int *code, ...) { heard_file = *on, heard_code = *code; }

static void forgive(MPI_File *on, int *code, ...) { *code = MPI_SUCCESS; }

static void handlers(void) {
    MPI_Errhandler handler = GET(MPI_Errhandler, MPI_File_create_errhandler, listen);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_File_open(WORLD, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    CHECK(heard_file == MPI_FILE_NULL && heard_code == MPI_ERR_NO_SUCH_FILE);

    file = opened("there", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    EQUAL(GET(MPI_Errhandler, MPI_File_get_errhandler, file), handler);
    MPI_File_write(file, ints, 1, MPI_INT, IGNORED);
    CHECK(heard_file == file && heard_code == MPI_ERR_READ_ONLY);
    EQUAL(MPI_File_call_errhandler(file, MPI_ERR_QUOTA), MPI_SUCCESS);
    EQUAL(heard_code, MPI_ERR_QUOTA);
    MPI_File_set_errhandler(file, GET(MPI_Errhandler, MPI_File_create_errhandler, forgive));
    EQUAL(MPI_File_write(file, ints, 1, MPI_INT, IGNORED), MPI_SUCCESS);
    MPI_File_close(&file);
}

int main(void) {
    start_in_new_directory();
    fill("there", "", 0);
    opening();
    using();
    handlers();
    return finish();
}
