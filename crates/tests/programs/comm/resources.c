/* Splits by hardware and by process set, with the ranks dealt out over two CPUs where there are two.
 * Ranks: 4
 * Environment: TUTTI_TOPOLOGY=auto */
#include "check.h"

#include <sched.h>

/* The new communicator's size, or 0. */
static int split_size(MPI_Comm comm, int type, MPI_Info info) {
    MPI_Comm part = GET(MPI_Comm, MPI_Comm_split_type, comm, type, 0, info);
    if (part == MPI_COMM_NULL) return 0;
    int members = size_of(part);
    MPI_Comm_free(&part);
    return members;
}

/* Pins this rank, and gives the number of ranks on its CPU. */
static int pin(void) {
    cpu_set_t allowed;
    int cpus[CPU_SETSIZE], count = 0, all[4], sharing = 0;
    sched_getaffinity(0, sizeof allowed, &allowed);
    FOR(cpu, CPU_SETSIZE)
        if (CPU_ISSET(cpu, &allowed)) cpus[count++] = cpu;
    int local = cpus[rank % 2 % count];
    CPU_ZERO(&allowed);
    CPU_SET(local, &allowed);
    EQUAL(sched_setaffinity(0, sizeof allowed, &allowed), 0);
    MPI_Allgather(&local, 1, MPI_INT, all, 1, MPI_INT, WORLD);
    FOR(i, size) sharing += all[i] == local;
    return sharing;
}

static void hardware(void) {
    int sharing = pin();
    MPI_Info info = GET(MPI_Info, MPI_Get_hw_resource_info);
    EQUAL_TEXT(value_of(info, "hwloc://PU"), "true");
    EQUAL(split_size(WORLD, MPI_COMM_TYPE_HW_GUIDED, info), 0);
    MPI_Info_set(info, "mpi_hw_resource_type", "hwloc://PU");
    EQUAL(split_size(WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, info), sharing);
    MPI_Info_set(info, "mpi_hw_resource_type", " machine ");
    EQUAL(split_size(WORLD, rank ? MPI_COMM_TYPE_HW_GUIDED : MPI_UNDEFINED, info), rank ? size - 1 : 0);

    /* An unguided split names a resource that guides to the same result. */
    int unguided = split_size(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, info);
    CHECK(unguided < size && (unguided > 0) == (sharing < size));
    if (unguided) EQUAL(split_size(WORLD, MPI_COMM_TYPE_HW_GUIDED, info), unguided);
    MPI_Info_free(&info);
}

static void process_sets(void) {
    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Group group = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    MPI_Comm comm =
        GET(MPI_Comm, MPI_Comm_create_from_group, group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    const char *names[] = {"mpi://WORLD", "mpi://SELF", "app://ocean"};
    FOR(i, LENGTH(names)) {
        MPI_Info info = info_with("mpi_pset_name", names[i]);
        EQUAL(split_size(comm, MPI_COMM_TYPE_RESOURCE_GUIDED, info), INTS(size, 1, 0)[i]);
        EQUAL(split_size(WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, info), 0);
        MPI_Info_free(&info);
    }
    MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Session_finalize(&session);
}

int main(void) {
    start();
    hardware();
    process_sets();
    return MPI_Finalize();
}
