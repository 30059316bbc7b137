/* How long handles and attributes last in MPICH and Open MPI.
 * Ranks: 2 */
#include "check.h"

static void a_derived_type_keeps_its_part(void) {
    MPI_Datatype pair = committed(GET(MPI_Datatype, MPI_Type_contiguous, 2, MPI_INT)), copy = pair;
    MPI_Datatype pairs = GET(MPI_Datatype, MPI_Type_contiguous, 3, pair);
    MPI_Type_free(&pair);
    int values[] = {rank, rank};
    MPI_Bcast(values, 1, copy, 1, WORLD);
    HOLDS(values, 1, 1);
    MPI_Type_free(&pairs);
}

static void a_request_keeps_its_communicator(void) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD), copy = comm;
    int got;
    MPI_Request request = GET(MPI_Request, MPI_Irecv, &got, 1, MPI_INT, previous_rank(), 0, comm);
    send_int(7, next_rank(), 0, comm);
    MPI_Comm_free(&comm);
    EQUAL(rank_in(copy), rank);
    await(&request);
    EQUAL(got, 7);
}

static int heard;

static void note(MPI_Comm *comm, int *code, ...) { heard++; }

static void a_communicator_keeps_its_group_and_its_handler(void) {
    MPI_Group group = GET(MPI_Group, MPI_Comm_group, WORLD), again = GET(MPI_Group, MPI_Comm_group, WORLD), copy = group;
    EQUAL(again, group);
    MPI_Group_free(&group), MPI_Group_free(&again);
    EQUAL(GET(int, MPI_Group_size, copy), size);

    MPI_Comm comms[] = {GET(MPI_Comm, MPI_Comm_dup, WORLD), GET(MPI_Comm, MPI_Comm_dup, WORLD)};
    MPI_Errhandler handler = GET(MPI_Errhandler, MPI_Comm_create_errhandler, note), saved = handler;
    MPI_Comm_set_errhandler(comms[0], handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_set_errhandler(comms[1], saved);
    MPI_Comm_call_errhandler(comms[1], MPI_ERR_OTHER);
    EQUAL(heard, 1);
    FOR(i, 2) MPI_Comm_free(&comms[i]);
}

static int look_for_itself(MPI_Comm comm, int keyval, void *value, void *sightings) {
    void *found;
    *(int *)sightings += GET(int, MPI_Comm_get_attr, comm, keyval, &found) && found == value;
    return MPI_SUCCESS;
}

static void a_delete_callback_sees_its_attribute(void) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    int keyval, sightings = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, look_for_itself, &keyval, &sightings);
    MPI_Comm_set_attr(comm, keyval, &rank), MPI_Comm_set_attr(comm, keyval, &size);
    MPI_Comm_delete_attr(comm, keyval);
    CHECK(!GET(int, MPI_Comm_get_attr, comm, keyval, &(void *){0}));
    MPI_Comm_set_attr(comm, keyval, &rank);
    MPI_Comm_free(&comm), MPI_Comm_free_keyval(&keyval);
    EQUAL(sightings, 3);
}

int main(void) {
    start();
    a_derived_type_keeps_its_part();
    a_request_keeps_its_communicator();
    a_communicator_keeps_its_group_and_its_handler();
    a_delete_callback_sees_its_attribute();
    return MPI_Finalize();
}
