/* Memory that the program has used goes back through the C library, where a fabric's cache of registrations sees it go.
 * Needs shared memory.
 * Ranks: 2
 */
#include "check.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum { BYTES = 1 << 20 };

static char *volatile watched;

int munmap(void *base, size_t len) {
    if ((char *)base <= watched && watched + BYTES <= (char *)base + len) watched = NULL;
    return syscall(SYS_munmap, base, len);
}

int main(void) {
    char *base;
    MPI_Win win;
    start();
    MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &base);
    watched = base;
    MPI_Free_mem(base);
    EQUAL(watched, NULL);

    MPI_Win_allocate_shared(BYTES, 1, MPI_INFO_NULL, WORLD, &base, &win);
    watched = base;
    MPI_Win_free(&win);
    EQUAL(watched, NULL);
    return MPI_Finalize();
}
