/* A bad argument gives its own error class, and the job goes on.
 * Ranks: 2 */
#include "check.h"

static int value, other;
static MPI_Request request;
static MPI_Datatype type;
static MPI_Comm comm;

static void messages(void) {
    MPI_Datatype uncommitted = GET(MPI_Datatype, MPI_Type_contiguous, 1, MPI_INT);
    FAILS(MPI_ERR_BUFFER, MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_COUNT, MPI_Send(&value, -1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_COUNT, MPI_Send_c(&value, INT64_MAX, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_TYPE, MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, WORLD));
    EQUAL(MPI_Send(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, WORLD), MPI_SUCCESS);
    FAILS(MPI_ERR_TYPE, MPI_Send(&value, 1, uncommitted, 0, 0, WORLD));
    FAILS(MPI_ERR_RANK, MPI_Send(&value, 1, MPI_INT, size, 0, WORLD));
    FAILS(MPI_ERR_RANK, MPI_Send(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD));
    FAILS(MPI_ERR_TAG, MPI_Send(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD));
    FAILS(MPI_ERR_COMM, MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_NULL));
    FAILS(MPI_ERR_RANK, MPI_Irecv(&value, 1, MPI_INT, -77, 0, WORLD, &request));
    FAILS(MPI_ERR_TAG, MPI_Probe(0, -77, WORLD, MPI_STATUS_IGNORE));
    FAILS(MPI_ERR_ARG, MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, NULL));
    MPI_Type_free(&uncommitted);
}

static void requests(void) {
    FAILS(MPI_ERR_REQUEST, MPI_Start(&(MPI_Request){MPI_REQUEST_NULL}));
    FAILS(MPI_ERR_REQUEST, MPI_Request_free(&(MPI_Request){MPI_REQUEST_NULL}));
    FAILS(MPI_ERR_COUNT, MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE));
    MPI_Recv_init(&value, 1, MPI_INT, rank, 0, WORLD, &request), MPI_Start(&request);
    FAILS(MPI_ERR_REQUEST, MPI_Start(&request));
    FAILS(MPI_ERR_REQUEST, MPI_Pready(0, request));
    send_int(0, rank, 0, WORLD), await(&request), MPI_Request_free(&request);
}

static void collectives(void) {
    FAILS(MPI_ERR_ROOT, MPI_Bcast(&value, 1, MPI_INT, size, WORLD));
    FAILS(MPI_ERR_ROOT, MPI_Ibcast(&value, 1, MPI_INT, MPI_ROOT, WORLD, &request));
    FAILS(MPI_ERR_OP, MPI_Allreduce(&value, &other, 1, MPI_INT, MPI_OP_NULL, WORLD));
    FAILS(MPI_ERR_OP, MPI_Allreduce(&value, &other, 1, MPI_INT, MPI_MAXLOC, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Allreduce(&value, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Allreduce(&value, &value, 1, MPI_INT, MPI_SUM, WORLD));
    FAILS(MPI_ERR_COUNT, MPI_Allgatherv(&value, 0, MPI_INT, &other, INTS(0, -1), INTS(0, 0), MPI_INT, WORLD));
    int *counts = INTS(1, 1), *places = INTS(1, 2), room[3];
    FAILS(MPI_ERR_BUFFER, MPI_Alltoallv(NULL, counts, places, MPI_INT, room, counts, places, MPI_INT, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Allgatherv(&value, 1, MPI_INT, NULL, counts, places, MPI_INT, WORLD));
    FAILS(MPI_ERR_TOPOLOGY, MPI_Neighbor_allgather(&value, 1, MPI_INT, &other, 1, MPI_INT, WORLD));
}

static void objects(void) {
    FAILS(MPI_ERR_COMM, MPI_Comm_free(&(MPI_Comm){WORLD}));
    FAILS(MPI_ERR_TYPE, MPI_Type_free(&(MPI_Datatype){MPI_INT}));
    FAILS(MPI_ERR_OP, MPI_Op_free(&(MPI_Op){MPI_SUM}));
    FAILS(MPI_ERR_ARG, MPI_Comm_rank(WORLD, NULL));
    FAILS(MPI_ERR_ARG, MPI_Comm_split(WORLD, -77, 0, &comm));
    FAILS(MPI_ERR_GROUP, MPI_Comm_create(WORLD, MPI_GROUP_NULL, &comm));
    FAILS(MPI_ERR_COUNT, MPI_Type_contiguous(-1, MPI_INT, &type));
    FAILS(MPI_ERR_ARG, MPI_Type_create_subarray(1, INTS(4), INTS(3), INTS(2), MPI_ORDER_C, MPI_INT, &type));
    FAILS(MPI_ERR_ARG, MPI_Error_string(-77, (char[MPI_MAX_ERROR_STRING]){0}, &value));
    MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
    CHECK(MPI_Type_vector_c(INT64_MAX / 2, 3, 5, MPI_DOUBLE, &type) != MPI_SUCCESS); /* its size overflows */
}

int main(void) {
    start();
    messages();
    requests();
    collectives();
    objects();
    EQUAL(sum_over(WORLD, 1), size);
    return MPI_Finalize();
}
