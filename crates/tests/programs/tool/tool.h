/* No error handler hears of a failure in the tool interface, so every call of it is checked. */
#pragma once
#include "check.h"

#define OK(call) EQUAL(call, MPI_SUCCESS)
#define REFUSES(code, call) EQUAL(call, MPI_T_ERR_##code)

/* As GET. */
#define ASK(Type, function, ...)                            \
    ({                                                      \
        Type answer_;                                       \
        memset(&answer_, 0x55, sizeof answer_);             \
        OK(function(__VA_ARGS__ __VA_OPT__(, ) & answer_)); \
        answer_;                                            \
    })

/* The two arguments that take a string. */
#define TEXT(array) \
    array, &(int) { sizeof array }

static inline void start_tools(void) {
    EQUAL(ASK(int, MPI_T_init_thread, MPI_THREAD_MULTIPLE), MPI_THREAD_MULTIPLE);
}

static inline MPI_T_cvar_handle control(const char *name) {
    MPI_T_cvar_handle handle;
    EQUAL(ASK(int, MPI_T_cvar_handle_alloc, ASK(int, MPI_T_cvar_get_index, name), NULL, &handle), 1);
    return handle;
}

static inline MPI_T_pvar_handle meter(MPI_T_pvar_session session, const char *name, int class) {
    MPI_T_pvar_handle handle;
    int index = ASK(int, MPI_T_pvar_get_index, name, class);
    EQUAL(ASK(int, MPI_T_pvar_handle_alloc, session, index, NULL, &handle), 1);
    return handle;
}

/* Leaves `count` messages to itself, with tags from 1, in this rank's queue of unexpected messages. */
static inline void pile_up(int count, MPI_Comm comm) {
    FOR(i, count) send_int(i, rank_in(comm), i + 1, comm);
    MPI_Probe(rank_in(comm), count, comm, MPI_STATUS_IGNORE);
}

static inline void clear_away(int count, MPI_Comm comm) {
    FOR(i, count) EQUAL(receive_int(rank_in(comm), i + 1, comm), i);
}
