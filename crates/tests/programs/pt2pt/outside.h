/* A count that two ranks share, so that one can wait for the other without calling MPI. */
#pragma once
#include "check.h"


static atomic_int *step;
static MPI_Win step_window;

static inline void share_step(void) {
    MPI_Win_allocate_shared(rank ? 0 : sizeof *step, 1, MPI_INFO_NULL, WORLD, &step, &step_window);
    MPI_Win_shared_query(step_window, 0, &(MPI_Aint){0}, &(int){0}, &step);
    if (rank == 0) *step = 0;
    MPI_Barrier(WORLD);
}

/* The test's time limit ends this if the other rank needs a call from this one. */
static inline void stay_outside_until(int wanted) {
    while (*step < wanted) usleep(100);
}
