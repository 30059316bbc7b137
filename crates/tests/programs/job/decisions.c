/* Each rank prints what the library has decided from its host: whether a fruitless probe gives the core away, and which ranks
 * share each of its resources, with 0 for one that it is not restricted to.
 * Ranks: custom */
#include "check.h"

#include <sys/syscall.h>

static int yields;

int sched_yield(void) {
    yields++;
    return syscall(SYS_sched_yield);
}

/* The ranks that use the same instance, as a mask. */
static int sharers(const char *resource) {
    MPI_Info info = info_with("mpi_hw_resource_type", resource), hardware = GET(MPI_Info, MPI_Get_hw_resource_info);
    MPI_Comm part = GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info);
    EQUAL_TEXT(value_of(hardware, resource), part == MPI_COMM_NULL ? "false" : "true");
    MPI_Info_free(&info), MPI_Info_free(&hardware);
    if (part == MPI_COMM_NULL) return 0;
    int mask = sum_over(part, 1 << rank);
    MPI_Comm_free(&part);
    return mask;
}

int main(void) {
    start();
    int found;
    yields = 0;
    FOR(i, 20) MPI_Iprobe(0, 0, SELF, &found, MPI_STATUS_IGNORE);
    const char *waiting = yields >= 10 ? "yields" : "spins";
    int package = sharers("hwloc://Package"), l3 = sharers("hwloc://L3Cache"), core = sharers("hwloc://Core");
    printf("%d %s %x %x %x\n", rank, waiting, package, l3, core);
    return MPI_Finalize();
}
