/* The wait, test and get-status families, status accessors and generalized requests.
 * Ranks: 1 */
#include "check.h"

static int got[3], flag, which, done, indices[3];
static MPI_Request requests[3];
static MPI_Status status, statuses[3];

static void post(void) {
    FOR(i, 3) MPI_Irecv(&got[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
}
static void satisfy(int i) { MPI_Ssend(INTS(10 + i), 1, MPI_INT, 0, i, WORLD); }

static void is_empty(MPI_Status status) {
    CHECK(status.MPI_SOURCE == MPI_ANY_SOURCE && status.MPI_TAG == MPI_ANY_TAG);
    CHECK(!GET(int, MPI_Get_count, &status, MPI_INT) && !GET(int, MPI_Test_cancelled, &status));
}

static void nothing_complete(void) {
    MPI_Testany(3, requests, &which, &flag, &status), CHECK(!flag && which == MPI_UNDEFINED);
    MPI_Testsome(3, requests, &done, indices, statuses), CHECK(done == 0);
    MPI_Request_get_status(requests[0], &flag, &status), CHECK(!flag);
    MPI_Request_get_status_any(3, requests, &which, &flag, &status), CHECK(!flag);
    MPI_Request_get_status_some(3, requests, &done, indices, statuses), CHECK(done == 0);
}

static void looking_leaves_requests_alone(void) {
    satisfy(1);
    do MPI_Request_get_status(requests[1], &flag, &status);
    while (!flag);
    EQUAL(status.MPI_TAG, 1);
    MPI_Request_get_status_any(3, requests, &which, &flag, &status), CHECK(flag && which == 1);
    MPI_Request_get_status_some(3, requests, &done, indices, statuses), CHECK(done == 1 && indices[0] == 1);
    MPI_Request_get_status_all(3, requests, &flag, statuses), CHECK(!flag);
    MPI_Testall(3, requests, &flag, statuses), CHECK(!flag && requests[1] != MPI_REQUEST_NULL);
    satisfy(0), satisfy(2);
    do MPI_Request_get_status_all(3, requests, &flag, statuses);
    while (!flag);
    FOR(i, 3) CHECK(statuses[i].MPI_TAG == i && requests[i] != MPI_REQUEST_NULL);
    MPI_Testall(3, requests, &flag, statuses);
    FOR(i, 3) CHECK(flag && statuses[i].MPI_TAG == i && requests[i] == MPI_REQUEST_NULL && got[i] == 10 + i);
}

static void one_at_a_time(void) {
    post(), satisfy(2);
    MPI_Waitany(3, requests, &which, &status), CHECK(which == 2 && status.MPI_TAG == 2);
    satisfy(1);
    MPI_Waitsome(3, requests, &done, indices, statuses);
    CHECK(done == 1 && indices[0] == 1 && statuses[0].MPI_TAG == 1);
    satisfy(0);
    do MPI_Testany(3, requests, &which, &flag, &status);
    while (!flag);
    CHECK(which == 0 && status.MPI_TAG == 0);
    post();
    FOR(i, 3) {
        satisfy(i);
        do MPI_Testsome(3, requests, &done, indices, MPI_STATUSES_IGNORE);
        while (!done);
        CHECK(done == 1 && indices[0] == i && requests[i] == MPI_REQUEST_NULL);
    }
}

static void null_and_inactive(void) {
    MPI_Recv_init(got, 1, MPI_INT, 0, 0, WORLD, &requests[1]);
    MPI_Waitany(3, requests, &which, &status), CHECK(which == MPI_UNDEFINED), is_empty(status);
    MPI_Testany(3, requests, &which, &flag, &status), CHECK(flag && which == MPI_UNDEFINED);
    MPI_Waitsome(3, requests, &done, indices, statuses), CHECK(done == MPI_UNDEFINED);
    MPI_Waitall(3, requests, statuses);
    FOR(i, 3) is_empty(statuses[i]), is_empty(GET(MPI_Status, MPI_Wait, &requests[i]));
    MPI_Request_free(&requests[1]);
}

static void freed_send_still_arrives(void) {
    MPI_Issend(&size, 1, MPI_INT, 0, 0, WORLD, requests);
    MPI_Request_free(requests);
    EQUAL(receive_int(0, 0, WORLD), size);
}

static void accessors(void) {
    MPI_Status_set_source(&status, 3), MPI_Status_set_tag(&status, 4), MPI_Status_set_error(&status, 5);
    CHECK(status.MPI_SOURCE == 3 && status.MPI_TAG == 4 && status.MPI_ERROR == 5);
    EQUAL(GET(int, MPI_Status_get_source, &status), 3);
    EQUAL(GET(int, MPI_Status_get_tag, &status), 4);
    EQUAL(GET(int, MPI_Status_get_error, &status), 5);
    MPI_Status_set_elements_c(&status, MPI_INT, 1LL << 33);
    EQUAL(GET(MPI_Count, MPI_Get_elements_c, &status, MPI_INT), 1LL << 33);
    EQUAL(GET(int, MPI_Get_count, &status, MPI_INT), MPI_UNDEFINED);
    MPI_Status_set_elements_x(&status, MPI_DOUBLE, 6);
    EQUAL(GET(MPI_Count, MPI_Get_elements_x, &status, MPI_DOUBLE), 6);
}

typedef struct {
    int queries, frees, cancels, result;
} Work;

static int query(void *work, MPI_Status *status) {
    ((Work *)work)->queries++;
    MPI_Status_set_elements(status, MPI_INT, 9);
    MPI_Status_set_cancelled(status, ((Work *)work)->cancels);
    status->MPI_SOURCE = status->MPI_TAG = 8;
    return MPI_SUCCESS;
}
static int release(void *work) { return ((Work *)work)->frees++, ((Work *)work)->result; }
static int cancel(void *work, int complete) { return ((Work *)work)->cancels += !complete, MPI_SUCCESS; }

static void generalized(void) {
    Work work = {0};
    MPI_Request request = GET(MPI_Request, MPI_Grequest_start, query, release, cancel, &work);
    CHECK(!is_done(&request) && !work.queries);
    MPI_Cancel(&request), MPI_Grequest_complete(request), MPI_Wait(&request, &status);
    CHECK(work.queries == 1 && work.frees == 1 && GET(int, MPI_Test_cancelled, &status));
    CHECK(status.MPI_TAG == 8 && GET(int, MPI_Get_count, &status, MPI_INT) == 9);

    work.result = MPI_ERR_OTHER;
    MPI_Grequest_start(query, release, cancel, &work, &request), MPI_Grequest_complete(request);
    FAILS(MPI_ERR_OTHER, MPI_Wait(&request, &status));

    work = (Work){0};
    MPI_Request copy = request = GET(MPI_Request, MPI_Grequest_start, query, release, cancel, &work);
    MPI_Request_free(&request), CHECK(!work.frees);
    MPI_Grequest_complete(copy), CHECK(work.frees == 1);
}

int main(void) {
    start();
    post();
    nothing_complete();
    looking_leaves_requests_alone();
    one_at_a_time();
    null_and_inactive();
    freed_send_still_arrives();
    accessors();
    generalized();
    return MPI_Finalize();
}
