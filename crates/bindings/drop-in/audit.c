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

static long system_call(long number, long a, const void *b, long c) {
#if defined __x86_64__
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
#elif defined __aarch64__
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = (long)b, x2 __asm__("x2") = c;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
#else
    return syscall(number, a, b, c);
#endif
}

static bool exists(const char *path) {
    return !system_call(SYS_faccessat, AT_FDCWD, path, F_OK);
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

/* Interpreters open libmpi.so, which is either maker's. */
static const struct library *find_unversioned(const char *path) {
    const char *rest = after(file_name(path), "libmpi.so");
    if (!rest || *rest) return NULL;
    bool is_open_mpi = loaded ? loaded == OPEN_MPI : exists(beside(path, "libmpi.so.40"));
    return find(is_open_mpi ? "libmpi.so.40" : "libmpi.so.12");
}

/* Takes this library's entry from LD_AUDIT. */
__attribute__((constructor)) static void find_own_path(int argc, char **argv, char **variables) {
    for (; *variables; variables++) {
        for (const char *list = after(*variables, "LD_AUDIT="); list && *list; list += *list == ':') {
            char *next = own_path;
            while (*list && *list != ':' && next < own_path + sizeof own_path - 1) *next++ = *list++;
            *next = 0;
            if (after(file_name(own_path), OWN_NAME)) return;
        }
    }
    *own_path = 0;
}

unsigned la_version(unsigned version) {
    return 1;
}

/* It is given the name that was asked for, and then each path at which the loader looks for it. */
char *la_objsearch(const char *asked, uintptr_t *cookie, unsigned origin) {
    const char *name = file_name(asked);
    bool is_path = name != asked;
    const struct library *library = find(name);
    if (!library && is_path) library = find_unversioned(asked);
    /* A program may try several paths to learn which MPI is installed. */
    if (!library || (is_path && !exists(asked))) return (char *)asked;
    if (loaded && library->maker && library->maker != loaded) {
        static const char why[] = "tutti: parts of this program were built for MPICH and others for Open MPI, but a "
                                  "process can have only one of the two; for mpi4py's wheel, set MPI4PY_MPIABI\n";
        system_call(SYS_write, STDERR_FILENO, why, sizeof why - 1);
        return NULL;
    }
    return beside(own_path, library->file);
}

unsigned la_objopen(struct link_map *map, Lmid_t namespace, uintptr_t *cookie) {
    const struct library *library = find(file_name(map->l_name));
    if (!library) library = find_unversioned(map->l_name);
    if (library && library->maker) loaded = library->maker;
    return 0; /* Its calls are not to be watched. */
}
