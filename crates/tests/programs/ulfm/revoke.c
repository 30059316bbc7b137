/* Revoking, agreeing and shrinking where nobody dies, in a job that is not fault tolerant.
 *
 * Ranks: alone 2 5
 */
#include "ulfm.h"

static void revocation_ends_what_is_pending(MPI_Comm comm) {
    int *data = sequence(LONG, 0), *room = sequence(LONG, 1), one, sum;
    int peers = GET(int, MPI_Comm_test_inter, comm) ? GET(int, MPI_Comm_remote_size, comm) : size_of(comm);
    int other = (rank + 1) % peers, count = 6;
    MPI_Request requests[8];
    MPI_Isend(data, LONG, MPI_INT, other, 1, comm, &requests[0]);
    MPI_Issend(data, 1, MPI_INT, other, 2, comm, &requests[1]);
    MPI_Irecv(room, LONG, MPI_INT, other, 3, comm, &requests[2]);
    MPI_Irecv(&one, 1, MPI_INT, MPI_ANY_SOURCE, 4, comm, &requests[3]);
    MPI_Psend_init(data, 1, LONG, MPI_INT, other, 5, comm, MPI_INFO_NULL, &requests[4]);
    MPI_Precv_init(room, 1, LONG, MPI_INT, other, 6, comm, MPI_INFO_NULL, &requests[5]);
    MPI_Startall(2, &requests[4]);
    /* Rank 0 never joins it. */
    if (rank != 0) MPI_Ibarrier(comm, &requests[count++]);
    EQUAL(GET(int, MPIX_Comm_is_revoked, comm), 0);
    MPI_Barrier(WORLD);
    if (rank == 0) WORKS(MPIX_Comm_revoke(comm));
    GIVES(REVOKED, MPI_Probe(other, 7, comm, MPI_STATUS_IGNORE));
    EQUAL(GET(int, MPIX_Comm_is_revoked, comm), 1);
    MPI_Pready(0, requests[4]);
    FOR(i, count) {
        CONTEXT("in request %d", i);
        int code = MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        /* An intercommunicator's barrier waits only for the other group. */
        if (i < 6 || peers == size || rank >= size / 2) GIVES(REVOKED, code);
    }
    IS_SEQUENCE(room, LONG, 1);
    FOR(i, 2) MPI_Request_free(&requests[4 + i]);

    GIVES(REVOKED, MPI_Send(data, 1, MPI_INT, other, 0, comm));
    GIVES(REVOKED, MPI_Send(data, 1, MPI_INT, MPI_PROC_NULL, 0, comm));
    GIVES(REVOKED, MPI_Recv(room, 1, MPI_INT, other, 2, comm, MPI_STATUS_IGNORE));
    GIVES(REVOKED, MPI_Allreduce(data, &sum, 1, MPI_INT, MPI_SUM, comm));
    GIVES(REVOKED, MPI_Comm_dup(comm, &(MPI_Comm){0}));
    GIVES(REVOKED, MPI_Comm_split(comm, 0, 0, &(MPI_Comm){0}));
    free(data), free(room);
}

static void agreement_and_shrink_go_on(MPI_Comm comm, int flags) {
    EQUAL(agreed(comm, ~(1 << rank)), ~flags);
    int first = ~(1 << rank), second = 6;
    MPI_Comm shrunk[2];
    MPI_Request requests[3];
    WORKS(MPIX_Comm_iagree(comm, &first, &requests[0]));
    WORKS(MPIX_Comm_ishrink(comm, &shrunk[0], &requests[1]));
    WORKS(MPIX_Comm_iagree(comm, &second, &requests[2]));
    MPI_Comm_set_name(shrunk[0], "set early");
    WORKS(MPIX_Comm_shrink(comm, &shrunk[1]));
    WORKS(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
    EQUAL(first, ~flags);
    EQUAL(second, 6);
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Comm_get_name(shrunk[0], name, &(int){0});
    EQUAL_TEXT(name, "set early");
    FOR(i, 2) {
        EQUAL(GET(int, MPI_Comm_compare, comm, shrunk[i]), MPI_CONGRUENT);
        EQUAL(sum_over(shrunk[i], 1 << rank), flags);
        MPI_Comm_free(&shrunk[i]);
    }
    EQUAL(GET(MPI_Group, MPIX_Comm_get_failed, comm), MPI_GROUP_EMPTY);
    EQUAL(GET(int, MPIX_Comm_ack_failed, comm, size), 0);
    WORKS(MPIX_Comm_failure_ack(comm));
    EQUAL(GET(MPI_Group, MPIX_Comm_failure_get_acked, comm), MPI_GROUP_EMPTY);
    GIVES(MPI_ERR_ARG, MPIX_Comm_ack_failed(comm, -1, &first));
}

int main(void) {
    start();
    return_errors();
    EQUAL(world_attribute(MPIX_FT), 0);
    int all = (1 << size) - 1, low = (1 << size / 2) - 1;
    MPI_Comm copy = GET(MPI_Comm, MPI_Comm_dup, WORLD), untouched = GET(MPI_Comm, MPI_Comm_dup, copy);
    revocation_ends_what_is_pending(copy);
    agreement_and_shrink_go_on(copy, all);
    EQUAL(sum_over(untouched, 1), size);
    if (size > 1) {
        MPI_Comm inter = intercomm_at(size / 2);
        revocation_ends_what_is_pending(inter);
        agreement_and_shrink_go_on(inter, rank < size / 2 ? all - low : low);
        MPI_Comm_free(&inter);
    }
    MPI_Comm_free(&copy), MPI_Comm_free(&untouched);

    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(PENDING, text, &(int){0});
    CHECK(strstr(text, "MPIX_ERR_PROC_FAILED_PENDING") == text);
    /* The others may or may not have heard when they finalize. */
    MPI_Barrier(WORLD);
    if (rank == size - 1) WORKS(MPIX_Comm_revoke(WORLD));
    WORKS(MPI_Finalize());
}
