/* Which system calls an access makes, and what it does when they fall short or fail. The program stands in
 * for the C library's functions, and so for a file system with faults.
 * Ranks: 1 3 */
#include "files.h"

#include <stdarg.h>
#include <sys/syscall.h>

enum { COUNT = 4096 };

static MPI_File file;
static int reads, writes, syncs, write_error, sync_error, lock_error;
static bool is_unreliable;
static int data[COUNT], whole[4 * COUNT];

static int failure(int code) { return errno = code, -1; }

/* An unreliable file system is interrupted every third time, and moves little. */
static ssize_t move(long call, int turn, int descriptor, const void *bytes, size_t len, off64_t at) {
    if (is_unreliable && turn % 3 == 0) return failure(EINTR);
    return syscall(call, descriptor, bytes, is_unreliable && len > 1001 ? 1001 : len, at);
}

ssize_t pread64(int descriptor, void *bytes, size_t len, off64_t at) {
    return move(SYS_pread64, ++reads, descriptor, bytes, len, at);
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t len, off64_t at) {
    return write_error ? failure(write_error) : move(SYS_pwrite64, ++writes, descriptor, bytes, len, at);
}

int fdatasync(int descriptor) { return syncs++, sync_error ? failure(sync_error) : 0; }

int fcntl(int descriptor, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (lock_error && command >= F_OFD_GETLK && command <= F_OFD_SETLKW) return failure(lock_error);
    return syscall(SYS_fcntl, descriptor, command, argument);
}

/* Leaves every last int of size + 1 alone, if there are to be holes. */
static void round_trip(bool collective, bool holes) {
    int period = size + holes, back[COUNT];
    memset(whole, 0xff, sizeof whole);
    fill("faulty", whole, sizeof whole);
    FOR(i, COUNT) data[i] = i * period + rank;
    view(file, rank * sizeof(int), MPI_INT, resized(MPI_INT, period * sizeof(int)));
    reads = writes = 0;
    (collective ? MPI_File_write_at_all : MPI_File_write_at)(file, 0, data, COUNT, MPI_INT, IGNORED);
    contents("faulty", whole, sizeof whole);
    FOR(i, COUNT * period) EQUAL(whole[i], i % period < size ? i : -1);
    (collective ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, back, COUNT, MPI_INT, IGNORED);
    CHECK(!memcmp(back, data, sizeof data));
}

static void few_calls(void) {
    round_trip(true, false);
    CHECK(sum_over(WORLD, writes) == 1 && sum_over(WORLD, reads) == 1);
    round_trip(true, true);
    CHECK(sum_over(WORLD, writes) == 1 && sum_over(WORLD, reads) == 2);
    round_trip(false, true);
    CHECK(writes == 1 && reads == 2);
    if (size == 1) return;
    MPI_File_set_info(file, info_with("cb_buffer_size", "4096"));
    round_trip(true, false);
    EQUAL(writes, sizeof data / 4096);
    MPI_File_set_info(file, info_with("cb_nodes", "1"));
    round_trip(true, false);
    EQUAL(writes, rank == 0 ? size * sizeof data / 4096 : 0);
}

static void poor_file_systems(void) {
    is_unreliable = true;
    FOR(i, 4) round_trip(i / 2, i % 2);
    is_unreliable = false;
    lock_error = rank == 0 ? ENOLCK : 0;
    FOR(collective, 2) round_trip(collective, true);
    MPI_File_set_atomicity(file, true);
    FOR(collective, 2) round_trip(collective, true);
    MPI_File_set_atomicity(file, false);
    lock_error = 0;
}

static void failed_writes(void) {
    int codes[] = {ENOSPC, EDQUOT, EROFS, EIO};
    int classes[] = {MPI_ERR_NO_SPACE, MPI_ERR_QUOTA, MPI_ERR_READ_ONLY, MPI_ERR_IO};
    MPI_Request request;
    view_interleaved(file);
    FOR(i, LENGTH(codes)) {
        write_error = codes[i];
        MPI_File_seek(file, 7, MPI_SEEK_SET);
        FILE_FAILS(file, classes[i], MPI_File_write(file, data, COUNT, MPI_INT, IGNORED));
        EQUAL(GET(MPI_Offset, MPI_File_get_position, file), 7);
        MPI_File_iwrite(file, data, COUNT, MPI_INT, &request);
        FILE_FAILS(file, classes[i], MPI_Wait(&request, IGNORED));
        write_error = rank == 0 ? codes[i] : 0;
        FILE_FAILS(file, classes[i], MPI_File_write_all(file, data, COUNT, MPI_INT, IGNORED));
        EQUAL(GET(MPI_Offset, MPI_File_get_position, file), 7 + COUNT);
    }
    /* Nobody waits for this write, so the sync tells of it, once. */
    write_error = rank == 0 ? EDQUOT : 0;
    MPI_File_iwrite(file, data, 1, MPI_INT, &request);
    MPI_Request_free(&request);
    write_error = 0;
    FILE_FAILS(file, MPI_ERR_QUOTA, MPI_File_sync(file));
    MPI_File_sync(file);
}

static void failed_syncs(void) {
    sync_error = rank == size - 1 ? ENOSPC : 0;
    syncs = 0;
    MPI_File_write(file, data, 1, MPI_INT, IGNORED);
    FILE_FAILS(file, MPI_ERR_NO_SPACE, MPI_File_sync(file));
    FILE_FAILS(file, MPI_ERR_NO_SPACE, MPI_File_sync(file)); /* the data is still not safe */
    MPI_File_write(file, data, 1, MPI_INT, IGNORED);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    EQUAL(MPI_File_close(&file), MPI_ERR_NO_SPACE);
    CHECK(file == MPI_FILE_NULL && syncs == 2 + (rank == size - 1));
    sync_error = 0;
}

int main(void) {
    start_in_new_directory();
    file = opened("faulty", MPI_MODE_CREATE | MPI_MODE_RDWR);
    few_calls();
    poor_file_systems();
    failed_writes();
    failed_syncs();
    if (rank == 0) MPI_File_delete("faulty", MPI_INFO_NULL);

    file = opened("/dev/full", MPI_MODE_WRONLY);
    FILE_FAILS(file, MPI_ERR_NO_SPACE, MPI_File_write_all(file, data, rank == 0, MPI_INT, IGNORED));
    MPI_File_close(&file);
    return finish();
}
