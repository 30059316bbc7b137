/* What the tests of ULFM share. A rank that merely exits is survived, so a failed check must abort. */
#pragma once
#include "check.h"
#ifdef MPICH /* it lacks these two, and has the rest in mpi.h */
static inline int MPIX_Comm_ack_failed(MPI_Comm comm, int none_or_all, int *acknowledged) {
    if (none_or_all) MPIX_Comm_failure_ack(comm);
    return MPI_Group_size(GET(MPI_Group, MPIX_Comm_failure_get_acked, comm), acknowledged);
}
#define MPIX_FT 0x644000ff
#else
#include <mpi-ext.h>
#endif

#undef FAIL
#define FAIL(format, ...)                                                                                \
    (fprintf(stderr, "%s:%d: rank %d: " format " %s\n", __FILE__, __LINE__, rank, __VA_ARGS__, context), \
     MPI_Abort(WORLD, 1), _exit(1))

#define GIVES(class, call) EQUAL(GET(int, MPI_Error_class, call), class)
#define WORKS(call) GIVES(MPI_SUCCESS, call)
#define FAILED MPIX_ERR_PROC_FAILED
#define PENDING MPIX_ERR_PROC_FAILED_PENDING
#define REVOKED MPIX_ERR_REVOKED

enum { LONG = 300000 }; /* ints, which go by rendezvous */

static inline void return_errors(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
}

static inline int agreed(MPI_Comm comm, int flag) {
    WORKS(MPIX_Comm_agree(comm, &flag));
    return flag;
}

/* A rank dies, once all others have finished what came before. */
static inline void kill_rank(MPI_Comm comm, int victim) {
    MPI_Barrier(comm);
    if (rank_in(comm) != victim) {
        WORKS(MPI_Send(NULL, 0, MPI_INT, victim, 999, comm));
        return;
    }
    FOR(other, size_of(comm))
        if (other != victim) MPI_Recv(NULL, 0, MPI_INT, other, 999, comm, MPI_STATUS_IGNORE);
    raise(SIGKILL);
}

/* The world's rank of a group's member, or -1 if it has too few. Frees the group. */
static inline int member(MPI_Group group, int place) {
    MPI_Group world = GET(MPI_Group, MPI_Comm_group, WORLD);
    int found = -1;
    if (place < GET(int, MPI_Group_size, group)) MPI_Group_translate_ranks(group, 1, &place, world, &found);
    MPI_Group_free(&world), MPI_Group_free(&group);
    return found;
}

/* Only so many have died: a crash would otherwise pass for one more death. */
static inline int finish(int deaths) {
    MPI_Comm survivors = GET(MPI_Comm, MPIX_Comm_shrink, WORLD);
    EQUAL(size_of(survivors), size - deaths);
    MPI_Comm_free(&survivors);
    WORKS(MPI_Finalize());
    return 0;
}
