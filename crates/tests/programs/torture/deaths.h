/* What the rounds of deaths.c share. A round tells whether all has succeeded on this rank. */
#pragma once
#include "check.h"
#include <mpi-ext.h>

enum { MOST_RANKS = 64, GIVEN_UP = 77, POISON = 0xee };

static MPI_Comm comm = MPI_COMM_NULL;
static int me, count; /* in that */
static bool is_first_job;
static uint64_t seed, shared; /* all ranks draw the same from `shared`, as long as all is well */

static uint64_t mix(uint64_t x) {
    x = (x + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 29) * 0x94d049bb133111eb;
    return x ^ x >> 32;
}

static int draw(uint64_t *state, int end) { return (*state = mix(*state)) % end; }
static int pick(int end) { return draw(&shared, end); }

/* Below `end`, with each power of two as likely as any other. */
static int draw_length(uint64_t *state, int end) {
    return draw(state, 1 + ((end - 1) >> draw(state, 32 - __builtin_clz(end))));
}

/* Half of them are long, since most moments of a long message are in the middle of a copy. */
static int pick_length(int end) { return pick(2) ? pick(end) : draw_length(&shared, end); }

/* Whether a call has succeeded. It may fail only by a death or a revocation. */
#define OK(call) is_ok(call, #call)

static bool is_ok(int code, const char *call) {
    int class = GET(int, MPI_Error_class, code);
    if (code && class != MPIX_ERR_PROC_FAILED && class != MPIX_ERR_PROC_FAILED_PENDING &&
        class != MPIX_ERR_REVOKED) {
        char text[MPI_MAX_ERROR_STRING];
        MPI_Error_string(code, text, &(int){0});
        FAIL("%s gave %s", call, text);
    }
    return !code;
}

/* The same on all survivors. */
static bool all_are_well(MPI_Comm ranks, bool is_well) {
    int flag = is_well;
    if (!is_well) MPIX_Comm_revoke(ranks);
    bool has_no_deaths = OK(MPIX_Comm_agree(ranks, &flag));
    CHECK(is_well || !flag);
    return has_no_deaths && flag;
}

static void release(MPI_Comm *ranks) {
    if (*ranks != MPI_COMM_NULL && *ranks != WORLD) OK(MPI_Comm_free(ranks));
}

static void adopt(MPI_Comm ranks) {
    release(&comm);
    comm = ranks, me = rank_in(comm), count = size_of(comm);
}

static int after(int place) { return (place + 1) % count; }
static int before(int place) { return (place + count - 1) % count; }

/* The first of the consecutive numbers that one rank sends another. */
static int first_of(int from, int to) { return (shared & 0xffff) + 1000 * from + 37 * to; }

static int *room(int length) {
    return memset(malloc((length + 1) * sizeof(int)), 0xff, length * sizeof(int));
}

/* Once a call has failed, its buffers are the program's again, so nothing may write to them later. */
static struct Retired {
    struct Retired *next;
    unsigned char *bytes;
    size_t length;
} * retired;
static pthread_mutex_t retired_mutex = PTHREAD_MUTEX_INITIALIZER;

static void retire(int *values, int length, bool is_well) {
    if (is_well) return free(values);
    struct Retired *it = malloc(sizeof *it);
    pthread_mutex_lock(&retired_mutex);
    *it = (struct Retired){retired, memset(values, POISON, length * sizeof(int)), length * sizeof(int)};
    retired = it;
    pthread_mutex_unlock(&retired_mutex);
}

static void check_retired_buffers(void) {
    CONTEXT("in the buffer of a call that has failed");
    for (struct Retired *it = retired; it; it = it->next)
        FOR(i, (int)it->length) EQUAL(it->bytes[i], POISON);
}

/* Ends a request whatever happens. */
static bool finish(MPI_Comm ranks, MPI_Request *request, MPI_Status *status) {
    int code = MPI_Wait(request, status);
    if (OK(code)) return true;
    MPIX_Comm_revoke(ranks);
    if (GET(int, MPI_Error_class, code) == MPIX_ERR_PROC_FAILED_PENDING) finish(ranks, request, status);
    return false;
}
