/* Nonblocking accesses return before their I/O is done. The program stands in for the C library's functions, and
 * holds the I/O back until it has seen that.
 * Ranks: alone 3 */
#include "files.h"

#include <sys/syscall.h>

enum { COUNT = 100000 };

static MPI_File file;
static atomic_bool is_held_back;
static atomic_int delay, write_error, calls_of_other_threads;
static int *values, back[2 * COUNT], whole[3 * COUNT];

static void dawdle(void) {
    calls_of_other_threads += gettid() != getpid();
    while (is_held_back) usleep(1000);
    if (delay) usleep(atomic_exchange(&delay, 0));
}

ssize_t pread64(int descriptor, void *bytes, size_t len, off64_t at) {
    return dawdle(), syscall(SYS_pread64, descriptor, bytes, len, at);
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t len, off64_t at) {
    dawdle();
    return write_error ? (errno = write_error, -1) : syscall(SYS_pwrite64, descriptor, bytes, len, at);
}

/* Other calls work meanwhile, and the request completes only once the I/O is let go. */
static void release(MPI_Request *request) {
    MPI_Status status;
    FOR(i, 20) {
        MPI_Barrier(WORLD);
        CHECK(!is_done(request));
    }
    MPI_Barrier(WORLD);
    is_held_back = false;
    MPI_Wait(request, &status);
    EQUAL(count_of(&status, MPI_INT), COUNT);
}

/* A read goes into memory with gaps, whose type is freed at once. */
static void round_trip(const char *datarep, bool collective, bool interleaved) {
    MPI_Request request;
    MPI_Datatype every_other = resized(MPI_INT, 8);
    MPI_Datatype filetype = interleaved ? resized(MPI_INT, size * sizeof(int)) : MPI_INT;
    MPI_File_set_size(file, 0);
    MPI_File_set_view(file, rank * sizeof(int) * (interleaved ? 1 : COUNT), MPI_INT, filetype, datarep, MPI_INFO_NULL);
    is_held_back = true;
    (collective ? MPI_File_iwrite_all : MPI_File_iwrite)(file, values, COUNT, MPI_INT, &request);
    EQUAL(GET(MPI_Offset, MPI_File_get_position, file), COUNT);
    release(&request);
    MPI_Barrier(WORLD);
    is_held_back = true;
    (collective ? MPI_File_iread_at_all : MPI_File_iread_at)(file, 0, memset(back, 0, sizeof back), COUNT, every_other, &request);
    MPI_Type_free(&every_other);
    release(&request);
    FOR(i, 2 * COUNT) EQUAL(back[i], i % 2 ? 0 : values[i / 2]);
}

/* The representation has each int negated. A callback runs on the program's thread. */
static int convert(int *in_memory, int *in_file, int count, int stride, bool reads) {
    EQUAL(gettid(), getpid());
    FOR(i, count) {
        if (reads) in_memory[i * stride] = -in_file[i];
        else in_file[i] = -in_memory[i * stride];
    }
    return MPI_SUCCESS;
}

static int from_file(void *memory, MPI_Datatype type, int count, void *bytes, MPI_Offset position, void *state) {
    return convert(memory, bytes, count, 2, true);
}

static int to_file(void *memory, MPI_Datatype type, int count, void *bytes, MPI_Offset position, void *state) {
    return convert(memory, bytes, count, 1, false);
}

static int extent_in_file(MPI_Datatype type, MPI_Aint *extent, void *state) { return *extent = 4, MPI_SUCCESS; }

static void small_accesses_need_no_thread(void) {
    MPI_Request request;
    view_interleaved(file);
    FOR(collective, 2) {
        (collective ? MPI_File_iwrite_all : MPI_File_iwrite)(file, values, 100, MPI_INT, &request);
        await(&request);
    }
    EQUAL(calls_of_other_threads, 0);
}

/* A child of a fork has no part in the access, and may exit at once. */
static void shared_pointer_and_fork(void) {
    MPI_Request request;
    int status;
    view(file, 0, MPI_INT, MPI_INT);
    is_held_back = true;
    MPI_File_iwrite_shared(file, sequence(COUNT, 5), COUNT, MPI_INT, &request);
    pid_t child = fork();
    if (child == 0) exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    release(&request);
    contents("slow", whole, sizeof whole);
    FOR(i, size) IS_SEQUENCE(whole + i * COUNT, COUNT, 5);
}

static void write_and_forget(MPI_File file, int first) {
    MPI_Request request;
    delay = 30000;
    MPI_File_iwrite_at(file, rank * COUNT, sequence(COUNT, first + rank * COUNT), COUNT, MPI_INT, &request);
    MPI_Request_free(&request);
}

static void freed_requests(void) {
    write_and_forget(file, 1);
    MPI_File_sync(file);
    contents("slow", whole, sizeof whole);
    IS_SEQUENCE(whole, size * COUNT, 1);

    write_and_forget(file, 2);
    MPI_File_set_size(file, 8);
    MPI_File_sync(file);
    EQUAL(contents("slow", whole, sizeof whole), 8);
    HOLDS(whole, 2, 3);

    write_error = ENOSPC;
    write_and_forget(file, 3);
    FILE_FAILS(file, MPI_ERR_NO_SPACE, MPI_File_sync(file));
    MPI_Request request;
    MPI_File_iwrite_at(file, 0, values, COUNT, MPI_INT, &request);
    FILE_FAILS(file, MPI_ERR_NO_SPACE, MPI_Wait(&request, IGNORED));
    write_error = 0;

    write_and_forget(file, 4);
    MPI_File_close(&file);
    contents("slow", whole, sizeof whole);
    IS_SEQUENCE(whole, size * COUNT, 4);
}

/* All ranks wait for long enough to be asked about a deadlock. */
static void slow_io_is_no_deadlock(void) {
    MPI_Request request;
    delay = 1500000;
    if (rank == 0) MPI_File_iwrite_at(file, 0, values, COUNT, MPI_INT, &request), await(&request);
    MPI_Barrier(WORLD);
    delay = 0;
}

/* The pipe holds less than is written, and has no other reader. The blocking write goes behind the other. */
static void both_ends_of_a_pipe(void) {
    MPI_Request requests[2];
    CHECK(mkfifo("pipe", 0600) == 0);
    int ends = open("pipe", O_RDWR), amode = MPI_MODE_SEQUENTIAL;
    MPI_File writer = GET(MPI_File, MPI_File_open, SELF, "pipe", amode | MPI_MODE_WRONLY, MPI_INFO_NULL);
    MPI_File reader = GET(MPI_File, MPI_File_open, SELF, "pipe", amode | MPI_MODE_RDONLY, MPI_INFO_NULL);
    CHECK(close(ends) == 0 && unlink("pipe") == 0);
    MPI_File_iwrite_shared(writer, sequence(COUNT, 0), COUNT, MPI_INT, &requests[0]);
    MPI_File_iread_shared(reader, back, COUNT + 1, MPI_INT, &requests[1]);
    MPI_File_write_shared(writer, INTS(COUNT), 1, MPI_INT, IGNORED);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    IS_SEQUENCE(back, COUNT + 1, 0);
    MPI_File_close(&writer), MPI_File_close(&reader);
}

int main(void) {
    start_in_new_directory();
    values = sequence(COUNT, rank);
    file = opened("slow", MPI_MODE_CREATE | MPI_MODE_RDWR);
    MPI_Register_datarep("negated", from_file, to_file, extent_in_file, NULL);
    small_accesses_need_no_thread();
    FOR(i, 4) round_trip("native", i / 2, i % 2);
    FOR(collective, 2) round_trip("negated", collective, true);
    round_trip("external32", false, false);
    shared_pointer_and_fork();
    slow_io_is_no_deadlock();
    freed_requests();
    if (rank == 0) both_ends_of_a_pipe();

    /* Even a program that forgets to close its file finds its data there after MPI_Finalize. */
    file = opened("slow", MPI_MODE_RDWR);
    int descriptor = open("slow", O_RDONLY);
    view(file, 0, MPI_INT, MPI_INT);
    MPI_Barrier(WORLD);
    if (rank == 0) CHECK(unlink("slow") == 0);
    write_and_forget(file, 6);
    finish();
    CHECK(syscall(SYS_pread64, descriptor, back, COUNT * sizeof(int), rank * COUNT * sizeof(int)) > 0);
    IS_SEQUENCE(back, COUNT, 6 + rank * COUNT);
}
