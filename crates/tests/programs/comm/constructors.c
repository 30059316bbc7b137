/* Every way to make an intracommunicator from another; names and hints.
 * Ranks: 1 2 5 */
#include "check.h"

static int relation(MPI_Comm comm) { return GET(int, MPI_Comm_compare, WORLD, comm); }

/* Checks the communicator's shape and that it carries traffic, and frees it. */
static void works(MPI_Comm comm, int own_rank, int ranks) {
    EQUAL(rank_in(comm), own_rank);
    EQUAL(size_of(comm), ranks);
    EQUAL(GET(int, MPI_Comm_test_inter, comm), false);
    EQUAL(sum_over(comm, own_rank), ranks * (ranks - 1) / 2);
    MPI_Comm_free(&comm);
    EQUAL(comm, MPI_COMM_NULL);
}

static bool overtakes(MPI_Comm comm) {
    MPI_Info hints = GET(MPI_Info, MPI_Comm_get_info, comm);
    bool set = !strcmp(value_of(hints, "mpi_assert_allow_overtaking"), "true");
    MPI_Info_free(&hints);
    return set;
}

static void duplicates(void) {
    MPI_Info hint = info_with("mpi_assert_allow_overtaking", "true");
    MPI_Comm copies[4];
    MPI_Request requests[4];
    MPI_Comm_dup(WORLD, &copies[0]);
    MPI_Comm_dup_with_info(WORLD, hint, &copies[1]);
    MPI_Comm_idup(copies[1], &copies[2], &requests[0]); /* hints are not inherited */
    MPI_Comm_idup_with_info(WORLD, hint, &copies[3], &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    FOR(i, 4) CHECK(relation(copies[i]) == MPI_CONGRUENT && overtakes(copies[i]) == i % 2);
    MPI_Comm_set_info(copies[0], hint), CHECK(overtakes(copies[0]));

    int serials[] = {0, 1, 2, 3};
    FOR(i, 4) MPI_Isend(&serials[i], 1, MPI_INT, next_rank(), 0, copies[i], &requests[i]);
    FOR(i, 4) EQUAL(receive_int(MPI_ANY_SOURCE, MPI_ANY_TAG, copies[3 - i]), 3 - i);
    FOR(i, 4) await(&requests[i]), works(copies[i], rank, size);
    MPI_Info_free(&hint);
}

static void splits(void) {
    int like_me = (size + 1 - rank % 2) / 2;
    works(GET(MPI_Comm, MPI_Comm_split, WORLD, rank % 2, -rank), like_me - 1 - rank / 2, like_me);
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_split, WORLD, rank ? INT_MAX : MPI_UNDEFINED, 0);
    if (rank) CHECK(relation(comm) == MPI_UNEQUAL), works(comm, rank - 1, size - 1);
    else EQUAL(comm, MPI_COMM_NULL);

    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm);
    EQUAL(relation(comm), size > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    works(comm, size - 1 - rank, size);
    MPI_Info resource = info_with("mpi_hw_resource_type", "mpi_shared_memory");
    works(GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, resource), rank, size);
    MPI_Info_free(&resource);
    EQUAL(GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_UNDEFINED, 0, MPI_INFO_NULL), MPI_COMM_NULL);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL, &comm);
    if (comm != MPI_COMM_NULL) CHECK(size_of(comm) < size), MPI_Comm_free(&comm);
}

static void from_groups(void) {
    int like_me = (size + 1 - rank % 2) / 2;
    MPI_Group world = GET(MPI_Group, MPI_Comm_group, WORLD);
    MPI_Group local = GET(MPI_Group, MPI_Group_range_incl, world, 1, (int[][3]){{rank % 2, size - 1, 2}});
    works(GET(MPI_Comm, MPI_Comm_create, WORLD, local), rank / 2, like_me);
    EQUAL(GET(MPI_Comm, MPI_Comm_create, WORLD, MPI_GROUP_EMPTY), MPI_COMM_NULL);
    if (rank % 2 == 0) works(GET(MPI_Comm, MPI_Comm_create_group, WORLD, local, 7), rank / 2, like_me);
    works(GET(MPI_Comm, MPI_Comm_dup, WORLD), rank, size); /* although only some ranks made the last one */
    MPI_Group_free(&world), MPI_Group_free(&local);
}

static void is_named(MPI_Comm comm, const char *expected) {
    char name[MPI_MAX_OBJECT_NAME];
    EQUAL(GET(int, MPI_Comm_get_name, comm, name), strlen(expected));
    EQUAL_TEXT(name, expected);
}

static void names(void) {
    is_named(WORLD, "MPI_COMM_WORLD"), is_named(SELF, "MPI_COMM_SELF");
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    is_named(comm, "");
    char name[2 * MPI_MAX_OBJECT_NAME] = {0};
    MPI_Comm_set_name(comm, memset(name, 'n', sizeof name - 1));
    name[MPI_MAX_OBJECT_NAME - 1] = 0;
    is_named(comm, name);
    MPI_Comm_free(&comm);
}

static void thousands_at_once(void) {
    static MPI_Comm comms[5000];
    FOR(i, LENGTH(comms)) MPI_Comm_dup(i ? comms[i - 1] : WORLD, &comms[i]);
    FOR(i, LENGTH(comms) - 1) MPI_Comm_free(&comms[i]);
    works(comms[LENGTH(comms) - 1], rank, size);
}

int main(void) {
    start();
    EQUAL(relation(WORLD), MPI_IDENT);
    duplicates();
    splits();
    from_groups();
    names();
    thousands_at_once();
    return MPI_Finalize();
}
