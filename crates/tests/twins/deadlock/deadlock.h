/* What these twins share. Each lists its whole report after the headline. */
#include "../twin.h"

/* Too many integers to be sent before their receive is posted. */
enum { LONG = 1 << 20 };

static int value __attribute__((unused)), many[2][LONG] __attribute__((unused));

static inline MPI_Group group_of(int member) {
    return GET(MPI_Group, MPI_Group_incl, GET(MPI_Group, MPI_Comm_group, WORLD), 1, &member);
}

static inline MPI_Win window_named(const char *name) {
    MPI_Win window = GET(MPI_Win, MPI_Win_allocate, sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &(int *){0});
    MPI_Win_set_name(window, name);
    return window;
}
