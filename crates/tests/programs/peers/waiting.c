/* Constructors, and the other calls that wait in MPICH and Open MPI, hold each rank until the last has entered.
 * Ranks: 4 */
#include "check.h"

static int late; /* the rank that comes last */

#define WAITS(...)                                   \
    do {                                             \
        CONTEXT("(late %d) %s", late, #__VA_ARGS__); \
        if (rank == late) usleep(5000);              \
        double came = host_time();                         \
        __VA_ARGS__;                                 \
        double left = host_time();                         \
        MPI_Bcast(&came, 1, MPI_DOUBLE, late, WORLD); \
        CHECK(left >= came);                         \
    } while (0)

/* For a call that makes `comm`. */
#define MAKES(...)                                       \
    do {                                                 \
        MPI_Comm comm;                                   \
        WAITS(__VA_ARGS__);                              \
        if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm); \
    } while (0)

static void communicators(void) {
    MPI_Comm half = GET(MPI_Comm, MPI_Comm_split, WORLD, rank < 2, 0), inter = intercomm_at(2);
    MPI_Group all = GET(MPI_Group, MPI_Comm_group, WORLD), side = GET(MPI_Group, MPI_Comm_group, half);
    MPI_Request request;
    MAKES(MPI_Comm_dup(WORLD, &comm));
    MAKES(MPI_Comm_dup(inter, &comm));
    MAKES(MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &comm));
    MAKES(MPI_Comm_idup(WORLD, &comm, &request), await(&request));
    MAKES(MPI_Comm_create(WORLD, side, &comm));
    MAKES(MPI_Comm_create(inter, side, &comm));
    MAKES(MPI_Comm_create_group(WORLD, all, 0, &comm));
    MAKES(MPI_Comm_create_from_group(all, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm));
    MAKES(MPI_Comm_split(WORLD, rank % 2, 0, &comm));
    MAKES(MPI_Comm_split(inter, rank % 2, 0, &comm));
    MAKES(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm));
    MAKES(MPI_Intercomm_create(half, 0, WORLD, rank < 2 ? 2 : 0, 0, &comm));
    MAKES(MPI_Intercomm_merge(inter, rank < 2, &comm));
    MPI_Group_free(&all), MPI_Group_free(&side), MPI_Comm_free(&half), MPI_Comm_free(&inter);
}

static void topologies(void) {
    MPI_Comm grid = GET(MPI_Comm, MPI_Cart_create, WORLD, 2, INTS(2, 2), INTS(0, 0), 0);
    int *none = INTS(0);
    MAKES(MPI_Cart_create(WORLD, 1, INTS(4), INTS(0), 0, &comm));
    MAKES(MPI_Cart_sub(grid, INTS(1, 0), &comm));
    MAKES(MPI_Graph_create(WORLD, 2, INTS(1, 2), INTS(1, 0), 0, &comm));
    MAKES(MPI_Dist_graph_create_adjacent(WORLD, 0, none, none, 0, none, none, MPI_INFO_NULL, 0, &comm));
    MAKES(MPI_Dist_graph_create(WORLD, 0, none, none, none, none, MPI_INFO_NULL, 0, &comm));
    MPI_Comm_free(&grid);
}

static void windows(void) {
    MPI_Win win;
    MPI_Info hints = info_with("no_locks", "true");
    int memory, *base;
    FOR(flavor, 4) {
        if (flavor == 0) WAITS(MPI_Win_create(&memory, sizeof memory, 1, MPI_INFO_NULL, WORLD, &win));
        if (flavor == 1) WAITS(MPI_Win_allocate(sizeof memory, 1, MPI_INFO_NULL, WORLD, &base, &win));
        if (flavor == 2) WAITS(MPI_Win_allocate_shared(sizeof memory, 1, MPI_INFO_NULL, WORLD, &base, &win));
        if (flavor == 3) WAITS(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win));
        if (flavor == 0) WAITS(MPI_Win_set_info(win, hints));
        WAITS(MPI_Win_free(&win));
    }
    MPI_Info_free(&hints);
}

static void files(void) {
    char name[] = "/tmp/tutti-waiting-XXXXXX";
    if (rank == 0) close(mkstemp(name));
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, WORLD);
    MPI_File file;
    WAITS(MPI_File_open(WORLD, name, MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    WAITS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    WAITS(MPI_File_close(&file));
    if (rank == 0) unlink(name);
}

int main(void) {
    start();
    for (late = 0; late < size; late += size - 1) communicators(), topologies(), windows(), files();
    return MPI_Finalize();
}
