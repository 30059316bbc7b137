/* Memory that the program has used goes back through the C library, where a fabric's cache of registrations sees it go.
 * Needs shared memory.
 * Ranks: 2
 */
#include "check.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum { BYTES = 1 << 20 };

static char *volatile tracked;

int munmap(void *base, size_t len) {
    if ((char *)base <= tracked && tracked + BYTES <= (char *)base + len) tracked = NULL;
    return syscall(SYS_munmap, base, len);
}

int main(void) {
    char *base;
    MPI_Win win;
    start();
    MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &base);
    tracked = base;
    MPI_Free_mem(base);
    EQUAL(tracked, NULL);

    MPI_Win_allocate_shared(BYTES, 1, MPI_INFO_NULL, WORLD, &base, &win);
    tracked = base;
    MPI_Win_free(&win);
    EQUAL(tracked, NULL);
    return MPI_Finalize();
}
