/* File systems that several hosts share. The program stands in for the C library's functions, so that each rank is
 * a host with its own cache, its own memory of missing names and, on some mounts, locks that no other sees.
 * Ranks: 3 */
#include "files.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

enum { COUNT = 1000, ROOM = 8 * COUNT };
enum { NFS = 0x6969, CEPH = 0xc36400, FUSE = 0x65735546 };

static const struct Mount {
    long type;
    const char *options;
    bool caches, has_global_locks;
} mounts[] = {
    {NFS, "rw,vers=4.2,hard,local_lock=none,addr=10.0.0.1", true, true},
    {NFS, "rw,vers=3,local_lock=flock", true, true},
    {NFS, "rw,vers=3,nolock,local_lock=all", true, false},
    {NFS, "rw,vers=3,local_lock=posix", true, false},
    {CEPH, "rw", false, true},
    {FUSE, "rw,user_id=0", true, false},
}, *mount;

static MPI_File file;
static int reads, values[COUNT], back[ROOM];
static char cache[ROOM * sizeof(int)];
static long cached = -1; /* the length of the file as the cache has it, or none */
static bool remembers_missing;

#define NEXT_ARGUMENT(last)                    \
    ({                                         \
        va_list rest_;                         \
        va_start(rest_, last);                 \
        long argument_ = va_arg(rest_, long);  \
        va_end(rest_);                         \
        argument_;                             \
    })

int fstatfs(int descriptor, struct statfs *facts) {
    int result = syscall(SYS_fstatfs, descriptor, facts);
    if (mount) facts->f_type = mount->type;
    return result;
}

int open64(const char *name, int flags, ...) {
    if (mount && !strcmp(name, "/proc/self/mountinfo")) {
        struct stat facts;
        int table = memfd_create("mountinfo", 0);
        CHECK(stat(".", &facts) == 0);
        dprintf(table, "1 0 999:1 / / rw - nfs other:/ rw,flock,local_lock=none\n");
        dprintf(table, "2 1 %u:%u / /tmp rw shared:1 - any server:/ %s\n", major(facts.st_dev),
                minor(facts.st_dev), mount->options);
        return lseek(table, 0, SEEK_SET), table;
    }
    if (remembers_missing && !strcmp(name, "shared") && !(flags & O_CREAT)) return errno = ENOENT, -1;
    return syscall(SYS_openat, AT_FDCWD, name, flags, NEXT_ARGUMENT(flags));
}

int fcntl(int descriptor, int command, ...) {
    long argument = NEXT_ARGUMENT(command);
    if (mount && !mount->has_global_locks && command == F_OFD_SETLK) return 0;
    return syscall(SYS_fcntl, descriptor, command, argument);
}

int posix_fadvise(int descriptor, off_t start, off_t len, int advice) {
    if (advice == POSIX_FADV_DONTNEED) cached = -1;
    return 0;
}

ssize_t pread64(int descriptor, void *bytes, size_t len, off64_t at) {
    reads++;
    if (!mount || !mount->caches) return syscall(SYS_pread64, descriptor, bytes, len, at);
    if (cached < 0) cached = syscall(SYS_pread64, descriptor, cache, sizeof cache, 0);
    if (at >= cached) return 0;
    if (len > cached - at) len = cached - at;
    return memcpy(bytes, cache + at, len), len;
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t len, off64_t at) {
    if (cached >= 0) memcpy(cache + at, bytes, len);
    return syscall(SYS_pwrite64, descriptor, bytes, len, at);
}

int fdatasync(int descriptor) { return 0; }

static void sync_barrier_sync(void) { MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file); }

/* The ranks' ints interleave, and leave a hole. Gives the number of reads that their writes made. */
static int write_interleaved(int turn, bool collective) {
    int period = size + 1;
    FOR(i, COUNT) values[i] = turn + i * period + rank;
    view(file, rank * sizeof(int), MPI_INT, resized(MPI_INT, period * sizeof(int)));
    MPI_File_read_at(file, 0, back, COUNT, MPI_INT, IGNORED);
    MPI_Barrier(WORLD);
    reads = 0;
    (collective ? MPI_File_write_at_all : MPI_File_write_at)(file, 0, values, COUNT, MPI_INT, IGNORED);
    int reads_to_write = sum_over(WORLD, reads);

    /* A rank reads its own data with no sync, whoever has written it or reads it for the rank. */
    (collective ? MPI_File_read_at : MPI_File_read_at_all)(file, 0, back, COUNT, MPI_INT, IGNORED);
    CHECK(!memcmp(back, values, sizeof values));
    sync_barrier_sync();
    view(file, 0, MPI_INT, MPI_INT);
    MPI_File_read_at(file, 0, back, ROOM, MPI_INT, IGNORED);
    FOR(i, COUNT * period) EQUAL(back[i], i % period < size ? turn + i : 0);
    return reads_to_write;
}

static void sieving(void) {
    FOR(collective, 2) EQUAL(write_interleaved(collective + 1, collective) > 0, mount->has_global_locks);
    MPI_File_set_info(file, info_with("romio_ds_write", "disable"));
    FOR(collective, 2) EQUAL(write_interleaved(collective + 3, collective), 0);
    /* With one aggregator it is safe anywhere. */
    MPI_File_set_info(file, info_with("romio_ds_write", "enable"));
    EQUAL_TEXT(value_of(GET(MPI_Info, MPI_File_get_info, file), "romio_ds_write"), "enable");
    CHECK(write_interleaved(5, true) > 0);
    MPI_File_set_info(file, info_with("romio_ds_write", "automatic"));
}

static void cutting(void) {
    MPI_Status status;
    MPI_File_set_size(file, 8);
    MPI_File_read_at(file, 0, back, ROOM, MPI_INT, &status);
    EQUAL(count_of(&status, MPI_INT), 2);
}

/* All ranks write the same ints, in each way. */
static void atomic_mode(void) {
    MPI_Request requests[2];
    MPI_File_set_atomicity(file, true);
    view(file, 0, MPI_INT, resized(MPI_INT, 8));
    FOR(turn, 12) {
        FOR(i, 100) values[i] = turn * size + rank;
        MPI_File_iwrite_at_all(file, 0, values, 100, MPI_INT, &requests[0]);
        MPI_File_iwrite_at(file, 0, values, 100, MPI_INT, &requests[1]);
        MPI_File_write_at(file, 0, values, 100, MPI_INT, IGNORED);
        MPI_File_read_at(file, 0, back, 100, MPI_INT, IGNORED);
        FOR(i, 100) EQUAL(back[i], back[0]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_File_write_at(file, 0, INTS(-7), 1, MPI_INT, IGNORED);
    MPI_Barrier(WORLD);
    MPI_File_read_at(file, 0, back, 1, MPI_INT, IGNORED);
    EQUAL(back[0], -7);
}

int main(void) {
    start_in_new_directory();
    FOR(i, LENGTH(mounts)) {
        mount = &mounts[i];
        CONTEXT("mounted with %s", mount->options);
        remembers_missing = rank > 0 && mount->type == NFS;
        file = opened("shared", NEW);
        MPI_File_set_size(file, sizeof cache);
        sieving();
        cutting();
        atomic_mode();
        MPI_File_close(&file);
    }
    return finish();
}
