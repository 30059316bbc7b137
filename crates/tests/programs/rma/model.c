/* Random transfers with random layouts, against plain arrays. All ranks draw the same numbers, so each knows
 * what every window should hold. An origin keeps to its own lane of a target, where its accumulates are
 * ordered. Ranks: 1 3
 */
#include "window.h"

enum { LANE = 12000, EPOCHS = 30, STEPS = 4, MOST_RANKS = 3 };
enum Action { PUT, FETCH, ACCUMULATE, GET_ACCUMULATE };

static int model[MOST_RANKS][MOST_RANKS * LANE];
static unsigned seed = 1;
static int below(int end) { return rand_r(&seed) % end; }

/* Where the ints of a buffer lie. */
struct Layout {
    int block, stride;
};
static struct Layout any_layout(int block) { return (struct Layout){block, block + below(3)}; }
static int place(struct Layout it, int index) { return index / it.block * it.stride + index % it.block; }

static MPI_Datatype type_of(struct Layout it, int count) {
    return committed(GET(MPI_Datatype, MPI_Type_vector, count / it.block, it.block, it.stride, MPI_INT));
}

/* One step's buffers at its origin. */
static struct { int data[LANE], result[LANE], expected[LANE]; } steps[STEPS];

static void transfer(int origin, int target, int step, enum Action action) {
    int block = 1 + below(3), count = block * (1 + below(below(2) ? 5 : 1200)), choice = below(4);
    struct Layout here = any_layout(block), there = any_layout(block);
    int first = origin * LANE + below(LANE - place(there, count));
    int *data = steps[step].data, *result = steps[step].result;
    MPI_Op op = (MPI_Op[]){MPI_SUM, MPI_MAX, MPI_BXOR, MPI_REPLACE}[choice];
    FOR(i, count) {
        int *cell = &model[target][first + place(there, i)], value = below(1000);
        if (origin == rank) data[place(here, i)] = value;
        if (origin == rank && (action == FETCH || action == GET_ACCUMULATE))
            steps[step].expected[place(here, i)] = *cell;
        int outcomes[] = {*cell + value, *cell > value ? *cell : value, *cell ^ value, value};
        if (action != FETCH) *cell = action == PUT ? value : outcomes[choice];
    }
    if (origin != rank) return;
    MPI_Datatype ours = type_of(here, count), theirs = type_of(there, count);
    MPI_Aint disp = at(target, first);
    if (action == PUT) MPI_Put(data, 1, ours, target, disp, 1, theirs, win);
    if (action == FETCH) MPI_Get(result, 1, ours, target, disp, 1, theirs, win);
    if (action == ACCUMULATE) MPI_Accumulate(data, 1, ours, target, disp, 1, theirs, op, win);
    if (action == GET_ACCUMULATE)
        MPI_Get_accumulate(data, 1, ours, result, 1, ours, target, disp, 1, theirs, op, win);
    MPI_Type_free(&ours), MPI_Type_free(&theirs);
}

static void epoch(MPI_Group all) {
    int kind = below(4);
    memset(steps, 0, sizeof steps);
    if (kind == 0) MPI_Win_fence(0, win);
    if (kind == 1) MPI_Win_post(all, 0, win), MPI_Win_start(all, 0, win);
    if (kind == 2) MPI_Win_lock_all(0, win);
    FOR(origin, size)
        FOR(step, STEPS) {
            int target = below(size);
            if (kind == 3 && origin == rank)
                MPI_Win_lock(step % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, win);
            /* Puts and gets may overlap other transfers only with a flush between. */
            transfer(origin, target, step, kind < 2 ? ACCUMULATE + below(2) : below(4));
            if (kind == 2 && origin == rank) MPI_Win_flush(target, win);
            if (kind == 3 && origin == rank) MPI_Win_unlock(target, win);
        }
    if (kind == 0) MPI_Win_fence(0, win);
    if (kind == 1) MPI_Win_complete(win), MPI_Win_wait(win);
    if (kind == 2) MPI_Win_unlock_all(win);
    FOR(step, STEPS) CHECK(!memcmp(steps[step].result, steps[step].expected, sizeof steps[step].result));
    MPI_Barrier(WORLD);
    FOR(i, size * LANE) EQUAL(local[i], model[rank][i]);
    MPI_Barrier(WORLD);
}

int main(void) {
    start();
    MPI_Group all = GET(MPI_Group, MPI_Comm_group, WORLD);
    EACH_WAY(way) {
        open_window(way, size * LANE);
        memset(model, 0, sizeof model);
        FOR(turn, EPOCHS) epoch(all);
        close_window();
    }
    MPI_Group_free(&all);
    return MPI_Finalize();
}
