/* Windows of ints, in every flavour and by both ways of reaching a target. */
#pragma once
#include "check.h"

enum Way { ALLOCATED, SHARED, BY_MESSAGES, CREATED, HEAPED, DYNAMIC, WAYS };
enum { HEAP_LEAD = 50003 }; /* ints before a window in its block */
#define EACH_WAY(way) for (enum Way way = 0; CONTEXT("way %d", way), way < WAYS; way++)

static MPI_Win win;
static int *local;          /* this rank's part */
static MPI_Aint starts[64]; /* of each rank's part, in a dynamic window */
static enum Way current_way;

/* The displacement of a rank's int. */
static inline MPI_Aint at(int target, long index) {
    return current_way == DYNAMIC ? starts[target] + index * (MPI_Aint)sizeof(int) : index;
}

/* Makes `win` over `count` zeros on each rank. */
static inline void open_window(enum Way way, long count) {
    MPI_Aint bytes = count * sizeof(int);
    MPI_Info info = info_with("tutti_messages", way == BY_MESSAGES ? "true" : "false");
    current_way = way;
    if (way == CREATED || way == DYNAMIC) local = malloc(bytes);
    if (way == HEAPED) MPI_Alloc_mem(bytes + HEAP_LEAD * sizeof(int), info, &local), local += HEAP_LEAD;
    if (way == ALLOCATED || way == BY_MESSAGES)
        MPI_Win_allocate(bytes, sizeof(int), info, WORLD, &local, &win);
    if (way == SHARED) MPI_Win_allocate_shared(bytes, sizeof(int), info, WORLD, &local, &win);
    if (way == CREATED || way == HEAPED) MPI_Win_create(local, bytes, sizeof(int), info, WORLD, &win);
    if (way == DYNAMIC) MPI_Win_create_dynamic(info, WORLD, &win), MPI_Win_attach(win, local, bytes);
    MPI_Info_free(&info);
    memset(local, 0, bytes);
    MPI_Allgather(&(MPI_Aint){GET(MPI_Aint, MPI_Get_address, local)}, 1, MPI_AINT, starts, 1, MPI_AINT, WORLD);
}

static inline void close_window(void) {
    MPI_Win_free(&win);
    EQUAL(win, MPI_WIN_NULL);
    if (current_way == HEAPED) MPI_Free_mem(local - HEAP_LEAD);
    else if (current_way >= CREATED) free(local);
}

static inline int put_int(int value, int target, long index) {
    static __thread int kept[64], turn; /* an origin's buffer must last until the epoch ends */
    int *origin = &kept[turn++ % 64];
    *origin = value;
    return MPI_Put(origin, 1, MPI_INT, target, at(target, index), 1, MPI_INT, win);
}

/* Within a passive epoch. */
static inline int fetch_int(int target, long index) {
    int value = -1;
    MPI_Fetch_and_op(NULL, &value, MPI_INT, target, at(target, index), MPI_NO_OP, win);
    MPI_Win_flush(target, win);
    return value;
}

static inline MPI_Group group_of_rank(int member) {
    MPI_Group all = GET(MPI_Group, MPI_Win_get_group, win);
    MPI_Group one = GET(MPI_Group, MPI_Group_incl, all, 1, &member);
    MPI_Group_free(&all);
    return one;
}
