/* What the tests of files share. Each job works in a new directory, which must be empty at the end. */
#pragma once
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define NEW (MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE)
#define IGNORED MPI_STATUS_IGNORE

/* The call gives an error of this class, raised on `file`. */
#define FILE_FAILS(file, class, call)                                                   \
    do {                                                                                \
        MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);                               \
        int class_ = GET(int, MPI_Error_class, call);                                   \
        if (class_ != (class)) FAIL("%s gave class %d, not %s", #call, class_, #class); \
        MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);                            \
    } while (0)

static char directory[] = "/tmp/tutti-io-XXXXXX";

static inline void start_in_new_directory(void) {
    start_with(MPI_THREAD_MULTIPLE);
    MPI_Errhandler initial = GET(MPI_Errhandler, MPI_File_get_errhandler, MPI_FILE_NULL);
    EQUAL(initial, MPI_ERRORS_RETURN);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    if (rank == 0) CHECK(mkdtemp(directory));
    MPI_Bcast(directory, sizeof directory, MPI_CHAR, 0, WORLD);
    CHECK(chdir(directory) == 0);
}

static inline int finish(void) {
    MPI_Barrier(WORLD);
    if (rank == 0) CHECK(rmdir(directory) == 0);
    return MPI_Finalize();
}

static inline MPI_File opened(const char *name, int amode) {
    return GET(MPI_File, MPI_File_open, WORLD, name, amode, MPI_INFO_NULL);
}

static inline void view(MPI_File file, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype) {
    MPI_File_set_view(file, disp, etype, filetype, "native", MPI_INFO_NULL);
}

static inline MPI_Datatype resized(MPI_Datatype type, MPI_Aint extent) {
    return committed(GET(MPI_Datatype, MPI_Type_create_resized, type, 0, extent));
}

/* Deals the file's ints out to the ranks in turn. */
static inline void view_interleaved(MPI_File file) {
    view(file, rank * sizeof(int), MPI_INT, resized(MPI_INT, size * sizeof(int)));
}

static inline int count_of(MPI_Status *status, MPI_Datatype type) {
    return GET(int, MPI_Get_count, status, type);
}

/* What a file holds once all ranks have got here, as read without MPI. Gives its length. */
static inline long contents(const char *name, void *bytes, long room) {
    MPI_Barrier(WORLD);
    int descriptor = open(name, O_RDONLY);
    long len = read(descriptor, bytes, room);
    CHECK(len >= 0 && close(descriptor) == 0);
    MPI_Barrier(WORLD);
    return len;
}

/* Replaces what a file holds, without MPI. */
static inline void fill(const char *name, const void *bytes, long len) {
    MPI_Barrier(WORLD);
    if (rank == 0) {
        int descriptor = open(name, O_WRONLY | O_CREAT, 0600);
        CHECK(write(descriptor, bytes, len) == len && !ftruncate(descriptor, len) && !close(descriptor));
    }
    MPI_Barrier(WORLD);
}
