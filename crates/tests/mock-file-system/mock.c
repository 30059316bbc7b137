/* A library to preload, which makes the tests' directories look like a parallel file system. MOCK_FILE_SYSTEM
 * is `gpfs`, or the option that Lustre is mounted with. Lustre's numbers and records are those of its
 * lustre_user.h. Only the process that has made a file knows its stripes. */
#define _GNU_SOURCE
#include "mock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define LL_IOC_LOV_SETSTRIPE _IOW('f', 154, long)
#define O_LOV_DELAY_CREATE (O_NOCTTY | FASYNC)
enum { LUSTRE = 0x0bd00bd0, GPFS = 0x47504653, V1 = 0x0bd10bd0, V3 = 0x0bd30bd0, COMP_V1 = 0x0bd60bd0 };
enum { RAID0 = 1, INIT = 0x10, EXTENSION = 0x40, ALL = 0xffff };

struct __attribute__((packed)) Layout {
    uint32_t magic, pattern;
    uint64_t id, sequence;
    uint32_t stripe_size;
    uint16_t stripe_count, stripe_offset;
};

struct __attribute__((packed)) Composite {
    uint32_t magic, size, generation;
    uint16_t flags, entry_count, mirror_count, padding[7];
    struct __attribute__((packed)) Entry {
        uint32_t id, flags;
        uint64_t start, end;
        uint32_t offset, size, generation;
        uint64_t time;
        uint32_t coding;
    } entries[3];
    struct __attribute__((packed)) {
        struct Layout layout;
        char pool[16];
    } parts[3];
};

struct MockFileSystem mock;

/* The file of each descriptor that is mocked, and else 0. */
enum { MOST_DESCRIPTORS = 1024 };
static _Atomic ino_t inodes[MOST_DESCRIPTORS];

/* The file that this process has made last. */
static ino_t inode;
static enum { NO_STRIPES, DEFAULT_STRIPES, OWN_STRIPES } stripes;
static struct Layout own;

#define NEXT_ARGUMENT(last)                   \
    ({                                        \
        va_list rest_;                        \
        va_start(rest_, last);                \
        long argument_ = va_arg(rest_, long); \
        va_end(rest_);                        \
        argument_;                            \
    })

static int failure(int code) { return errno = code, -1; }
static bool is(const char *name) { return !strcmp(getenv("MOCK_FILE_SYSTEM"), name); }

static bool is_in_test_directory(int descriptor) {
    char link[32], path[64] = "";
    sprintf(link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/tmp/tutti-io-") == path;
}

static bool is_mocked(int descriptor) {
    return (unsigned)descriptor < MOST_DESCRIPTORS && inodes[descriptor];
}

static bool is_on_lustre(int descriptor) { return !is("gpfs") && is_mocked(descriptor); }

static int stripes_of(int descriptor) { return inodes[descriptor] == inode ? stripes : DEFAULT_STRIPES; }

static int mount_table(void) {
    struct stat facts;
    int table = memfd_create("mountinfo", 0);
    stat("/tmp", &facts);
    dprintf(table, "2 1 %u:%u / /tmp rw shared:1 - lustre server:/ ", major(facts.st_dev),
            minor(facts.st_dev));
    /* The client really leaves out that comma. */
    if (is("nolock")) dprintf(table, "rwnolock,checksum,flock,lazystatfs\n");
    else dprintf(table, "rw,checksum,%s,lazystatfs\n", getenv("MOCK_FILE_SYSTEM"));
    return lseek(table, 0, SEEK_SET), table;
}

/* The first open for writing gives a file the default stripes, unless it asks for a delay. */
int open64(const char *name, int flags, ...) {
    if (!strcmp(name, "/proc/self/mountinfo")) return mount_table();
    bool is_new = access(name, F_OK) != 0, delays = (flags & O_LOV_DELAY_CREATE) == O_LOV_DELAY_CREATE;
    int descriptor = syscall(SYS_openat, AT_FDCWD, name, flags, NEXT_ARGUMENT(flags));
    struct stat facts;
    if (descriptor < 0 || !is_in_test_directory(descriptor)) return descriptor;
    if (descriptor >= MOST_DESCRIPTORS || fstat(descriptor, &facts)) abort();
    inodes[descriptor] = facts.st_ino;
    if (is_new) inode = facts.st_ino, stripes = NO_STRIPES;
    if (stripes_of(descriptor) == NO_STRIPES && !delays && (flags & O_ACCMODE) != O_RDONLY)
        stripes = DEFAULT_STRIPES;
    return descriptor;
}

int close(int descriptor) {
    if (is_mocked(descriptor)) inodes[descriptor] = 0;
    return syscall(SYS_close, descriptor);
}

int ioctl(int descriptor, unsigned long request, ...) {
    struct Layout *asked = (void *)NEXT_ARGUMENT(request);
    if (request != LL_IOC_LOV_SETSTRIPE || !is_on_lustre(descriptor))
        return syscall(SYS_ioctl, descriptor, request, asked);
    if (mock.forbids_striping) return failure(EACCES);
    if (stripes_of(descriptor) != NO_STRIPES) return failure(EEXIST);
    if (asked->magic != V1 || asked->pattern > RAID0 || asked->stripe_size % (64 * KIB))
        return failure(EINVAL);
    if (asked->stripe_offset != ALL && asked->stripe_offset >= SERVERS) return failure(EINVAL);
    int count = asked->stripe_count > SERVERS ? SERVERS : asked->stripe_count ?: DEFAULT_FACTOR;
    own = (struct Layout){V1, RAID0, .stripe_size = asked->stripe_size ?: DEFAULT_UNIT, count, ALL};
    stripes = OWN_STRIPES;
    *asked = own;
    return 0;
}

static struct Composite progressive(void) {
    struct Composite all = {COMP_V1, sizeof all, .entry_count = 3};
    uint64_t bounds[] = {0, 64 * MIB, 128 * MIB, UINT64_MAX};
    uint32_t flags[] = {INIT, 0, EXTENSION}, units[] = {DEFAULT_UNIT, 2 * DEFAULT_UNIT, 64 * KIB};
    for (int i = 0; i < all.entry_count; i++) {
        uint32_t offset = (char *)&all.parts[i] - (char *)&all;
        all.entries[i] = (struct Entry){i + 1, flags[i], bounds[i], bounds[i + 1], offset, sizeof *all.parts};
        all.parts[i].layout = (struct Layout){V3, RAID0, .stripe_size = units[i], i ? ALL : 1, ALL};
    }
    return all;
}

static ssize_t give(void *value, size_t room, const void *bytes, size_t len) {
    return room < len ? failure(ERANGE) : (memcpy(value, bytes, len), len);
}

ssize_t fgetxattr(int descriptor, const char *name, void *value, size_t room) {
    struct Layout plain = {V1, RAID0, .stripe_size = DEFAULT_UNIT, DEFAULT_FACTOR, ALL};
    struct Composite composite = progressive();
    if (strcmp(name, "lustre.lov") || !is_on_lustre(descriptor))
        return syscall(SYS_fgetxattr, descriptor, name, value, room);
    if (stripes_of(descriptor) == NO_STRIPES) return failure(ENODATA);
    if (stripes_of(descriptor) == OWN_STRIPES) return give(value, room, &own, sizeof own);
    if (mock.has_progressive_default) return give(value, room, &composite, sizeof composite);
    return give(value, room, &plain, sizeof plain);
}

int fstatfs(int descriptor, struct statfs *facts) {
    int result = syscall(SYS_fstatfs, descriptor, facts);
    if (is_mocked(descriptor)) facts->f_type = is("gpfs") ? GPFS : LUSTRE;
    return result;
}

int statx(int descriptor, const char *name, int flags, unsigned mask, struct statx *facts) {
    int result = syscall(SYS_statx, descriptor, name, flags, mask, facts);
    if (result == 0 && is("gpfs") && is_mocked(descriptor)) facts->stx_blksize = GPFS_BLOCK;
    return result;
}

/* Under `localflock` each process stands for a host, so no lock is in another's way. */
int fcntl(int descriptor, int command, ...) {
    struct flock *lock = (void *)NEXT_ARGUMENT(command);
    bool is_of_descriptor = command >= F_OFD_GETLK && command <= F_OFD_SETLKW;
    if ((is_of_descriptor || (command >= F_GETLK && command <= F_SETLKW)) && is_mocked(descriptor)) {
        mock.locks++;
        if (is("gpfs") && is_of_descriptor) fputs("GPFS forbids F_OFD_SETLK and its kin\n", stderr), abort();
        if (is("noflock")) return failure(ENOSYS);
        if (is("localflock") && (command == F_GETLK || command == F_OFD_GETLK)) lock->l_type = F_UNLCK;
        if (is("localflock")) return 0;
    }
    return syscall(SYS_fcntl, descriptor, command, lock);
}

ssize_t pread64(int descriptor, void *bytes, size_t len, off64_t at) {
    mock.reads += is_mocked(descriptor);
    return syscall(SYS_pread64, descriptor, bytes, len, at);
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t len, off64_t at) {
    if (is_mocked(descriptor)) {
        if (!is("gpfs") && stripes_of(descriptor) == NO_STRIPES) return failure(EBADF);
        int index = mock.writes++;
        if (index < MOST_LOGGED) mock.written[index].start = at, mock.written[index].end = at + len;
    }
    return syscall(SYS_pwrite64, descriptor, bytes, len, at);
}

/* The disk beneath is of no interest. */
int fdatasync(int descriptor) { return 0; }
