/* libtutti_drop_in.so, which `mpiexec --drop-in` names in LD_AUDIT. The loader asks it about each library before any
 * search, so it outranks a run path, and a process gets only the libraries that it asks for. See rtld-audit(7).
 *
 * It is in C so as to need no C library: the loader would map a second one for it, in every process, and Valgrind then
 * fails to replace the program's malloc. The installer defines LIBRARIES and OWN_NAME. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum maker { NONE, MPICH, OPEN_MPI };

static const struct library {
    const char *soname;
    const char *file; /* from this library's folder */
    enum maker maker;
} libraries[] = {LIBRARIES};

static enum maker loaded; /* whose libraries the process has */
static char own_path[PATH_MAX];
static const char *library_path = "", *c_library = "";

/* A fourth argument is 0. */
static long system_call(long number, long a, const void *b, long c) {
#if defined __x86_64__
    register long r10 __asm__("r10") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10) : "rcx", "r11", "memory");
    return number;
#elif defined __aarch64__
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = (long)b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#else
    return syscall(number, a, b, c, 0L);
#endif
}

/* 0 if there is no such file. */
static ino_t inode(const char *path) {
    struct stat status;
    return system_call(SYS_newfstatat, AT_FDCWD, path, (long)&status) ? 0 : status.st_ino;
}

/* The rest of `text`, if it starts with `start`. */
static const char *after(const char *text, const char *start) {
    while (*start)
        if (*text++ != *start++) return NULL;
    return text;
}

static const char *file_name(const char *path) {
    const char *name = path;
    while (*path)
        if (*path++ == '/') name = path;
    return name;
}

/* `path` with `end` in place of its file's name. The loader holds a lock, and copies what it is given. */
static char *beside(const char *path, const char *end) {
    static char joined[PATH_MAX];
    char *next = joined, *last = joined + sizeof joined - 1;
    for (const char *name = file_name(path); path < name && next < last;) *next++ = *path++;
    while (*end && next < last) *next++ = *end++;
    *next = 0;
    return joined;
}

/* A name may go on with minor versions. */
static const struct library *find(const char *name) {
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        const char *rest = after(name, libraries[i].soname);
        if (rest && (!*rest || *rest == '.')) return &libraries[i];
    }
    return NULL;
}

/* Copies the first path of a list, and then `end`. Gives the rest of the list. */
static const char *take(const char *list, char path[PATH_MAX], const char *end) {
    char *last = path + PATH_MAX - 1;
    while (*list && *list != ':' && path < last) *path++ = *list++;
    while (*end && path < last) *path++ = *end++;
    *path = 0;
    return list + (*list == ':');
}

static bool is_tuttis(const char *path) {
    return inode(beside(path, OWN_NAME));
}

/* Whether the libmpi.so beside a path is there and is Open MPI's. Debian has both makers in one folder. */
static bool is_open_mpis(const char *path) {
    ino_t file = inode(beside(path, "libmpi.so"));
    return file && inode(beside(path, "libmpi.so.40")) && file != inode(beside(path, "libmpich.so.12"));
}

/* Tutti's own libmpi.so stands for the one that it hides, on the library path or the system's. */
static bool hides_open_mpis(void) {
    static char path[PATH_MAX];
    for (const char *list = library_path; *list;) {
        list = take(list, path, "/libmpi.so");
        if (inode(path) && !is_tuttis(path)) return is_open_mpis(path);
    }
    return is_open_mpis(c_library);
}

/* Interpreters open libmpi.so, which is either maker's. */
static const struct library *find_unversioned(const char *path) {
    const char *rest = after(file_name(path), "libmpi.so");
    if (!rest || *rest) return NULL;
    bool is_open_mpi = loaded ? loaded == OPEN_MPI : is_tuttis(path) ? hides_open_mpis() : is_open_mpis(path);
    return find(is_open_mpi ? "libmpi.so.40" : "libmpi.so.12");
}

static const char *variable(char **variables, const char *start) {
    for (; *variables; variables++)
        if (after(*variables, start)) return after(*variables, start);
    return "";
}

/* Keeps the library path, and this library's entry of LD_AUDIT. */
__attribute__((constructor)) static void read_variables(int argc, char **argv, char **variables) {
    library_path = variable(variables, "LD_LIBRARY_PATH=");
    const char *list = variable(variables, "LD_AUDIT=");
    do list = take(list, own_path, "");
    while (*list && !after(file_name(own_path), OWN_NAME));
}

/* The two functions below are the same in every version, and on Arm the loader takes only its own. */
unsigned la_version(unsigned version) {
    return version;
}

/* It is given the name that was asked for, and then each path at which the loader looks for it. */
char *la_objsearch(const char *asked, uintptr_t *cookie, unsigned origin) {
    const char *name = file_name(asked);
    bool is_path = name != asked;
    const struct library *library = find(name);
    if (!library && is_path) library = find_unversioned(asked);
    /* A program may try several paths to learn which MPI is installed. */
    if (!library || (is_path && !inode(asked))) return (char *)asked;
    if (loaded && library->maker && library->maker != loaded) {
        static const char why[] = "tutti: parts of this program were built for MPICH and others for Open MPI, but a "
                                  "process can have only one of the two; for mpi4py's wheel, set MPI4PY_MPIABI\n";
        system_call(SYS_write, STDERR_FILENO, why, sizeof why - 1);
        return NULL;
    }
    return beside(own_path, library->file);
}

unsigned la_objopen(struct link_map *map, Lmid_t namespace, uintptr_t *cookie) {
    if (namespace == LM_ID_BASE && after(file_name(map->l_name), "libc.so.")) c_library = map->l_name;
    const struct library *library = find(file_name(map->l_name));
    if (!library) library = find_unversioned(map->l_name);
    if (library && library->maker) loaded = library->maker;
    return 0; /* Its calls are not to be watched. */
}
