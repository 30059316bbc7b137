/* What every pair of twins shares. tests/twins/twin.rs says how to write one. */
#pragma once
#include "check.h"

/* Which of the two is running. */
#define WRONG (getenv("TWIN_IS_WRONG") != NULL)

#define IGNORE MPI_STATUS_IGNORE

static inline pthread_t thread(void *(*work)(void *)) {
    pthread_t started;
    EQUAL(pthread_create(&started, NULL, work, NULL), 0);
    return started;
}

/* Of eight integers on each rank, all 0. */
static inline MPI_Win new_window(void) {
    static int memory[8];
    return GET(MPI_Win, MPI_Win_create, memory, sizeof memory, sizeof *memory, MPI_INFO_NULL, WORLD);
}
