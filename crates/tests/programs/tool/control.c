/* The interface's life, and control variables that take effect before and after MPI_Init.
 * Needs shared memory.
 * Ranks: 2
 * Environment: TUTTI_BUFFER_LIMIT=3M TUTTI_SINGLE_COPY=on */
#include "tool.h"

static void counts_its_users(void) {
    REFUSES(NOT_INITIALIZED, MPI_T_cvar_get_num(&(int){0}));
    REFUSES(INVALID, MPI_T_init_thread(-5, &(int){0}));
    REFUSES(NOT_INITIALIZED, MPI_T_finalize());
    start_tools(), start_tools();
    MPI_T_cvar_handle handle = control("TUTTI_BUFFER_LIMIT");
    OK(MPI_T_finalize());
    EQUAL(ASK(uint64_t, MPI_T_cvar_read, handle), 3 << 20);
    OK(MPI_T_finalize());
    REFUSES(NOT_INITIALIZED, MPI_T_cvar_read(handle, &(uint64_t){0}));
    start_tools();
    REFUSES(INVALID_HANDLE, MPI_T_cvar_read(handle, &(uint64_t){0}));
}

int main(void) {
    counts_its_users();
    MPI_T_cvar_handle limit = control("TUTTI_BUFFER_LIMIT"), single_copy = control("TUTTI_SINGLE_COPY");
    REFUSES(INVALID, MPI_T_cvar_write(single_copy, &(int32_t){7}));
    REFUSES(INVALID, MPI_T_cvar_read(single_copy, NULL));
    EQUAL(ASK(int32_t, MPI_T_cvar_read, single_copy), 1);
    OK(MPI_T_cvar_write(single_copy, &(int32_t){0}));
    OK(MPI_T_cvar_write(limit, &(uint64_t){0}));
    MPI_T_pvar_session session = ASK(MPI_T_pvar_session, MPI_T_pvar_session_create);
    MPI_T_pvar_handle copied = meter(session, "single_copy_bytes", MPI_T_PVAR_CLASS_AGGREGATE);
    MPI_T_pvar_handle pauses = meter(session, "senders_paused", MPI_T_PVAR_CLASS_COUNTER);
    OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));

    start();
    EQUAL(ASK(uint64_t, MPI_T_cvar_read, limit), 0);
    REFUSES(CVAR_SET_NEVER, MPI_T_cvar_write(single_copy, &(int32_t){1}));
    EQUAL(ASK(int32_t, MPI_T_cvar_read, single_copy), 0);
    pile_up(1, SELF), clear_away(1, SELF);
    CHECK(ASK(uint64_t, MPI_T_pvar_readreset, session, pauses) > 0);

    OK(MPI_T_cvar_write(limit, &(uint64_t){1 << 20}));
    MPI_Barrier(WORLD);
    /* This takes in the word that the pause is over. */
    MPI_Iprobe(0, 0, SELF, &(int){0}, MPI_STATUS_IGNORE);
    pile_up(5, SELF), clear_away(5, SELF);
    EQUAL(ASK(uint64_t, MPI_T_pvar_read, session, pauses), 0);
    int *values = sequence(1 << 18, rank);
    MPI_Bcast(values, 1 << 18, MPI_INT, 0, WORLD);
    EQUAL(ASK(uint64_t, MPI_T_pvar_read, session, copied), 0);
    MPI_Finalize();

    EQUAL(ASK(uint64_t, MPI_T_cvar_read, limit), 1 << 20);
    MPI_T_cvar_handle stale = limit;
    OK(MPI_T_cvar_handle_free(&limit));
    EQUAL(limit, MPI_T_CVAR_HANDLE_NULL);
    REFUSES(INVALID_HANDLE, MPI_T_cvar_handle_free(&stale));
    REFUSES(INVALID_INDEX, MPI_T_cvar_handle_alloc(-1, NULL, &limit, NULL));
    return MPI_T_finalize();
}
