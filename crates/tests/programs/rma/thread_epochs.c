/* Threads open and close epochs at once: each on its own window, and all on one, first mapped and then not. The last rank has one thread.
 * Ranks: 1 2 4 */
#include "check.h"

enum { THREADS = 3, ROUNDS = 30 };

typedef struct {
    MPI_Win win;
    struct Memory {
        int fenced, posted, counter;
    } *memory;
} Window;
#define AT(field) ((MPI_Aint)offsetof(struct Memory, field))

static Window own[THREADS], shared;
static MPI_Group world_group;

static void fence(Window *w, int round) {
    int value = rank + round;
    MPI_Win_fence(0, w->win);
    MPI_Put(&value, 1, MPI_INT, next_rank(), AT(fenced), 1, MPI_INT, w->win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
    EQUAL(w->memory->fenced, previous_rank() + round);
}

/* Each round has new groups, whose handles and memory may be those of earlier ones. */
static void post_and_start(Window *w, int round) {
    int from = (rank + round) % size, to = (rank + size - round % size) % size, value = rank + round;
    MPI_Group origin = GET(MPI_Group, MPI_Group_incl, world_group, 1, &from);
    MPI_Group target = GET(MPI_Group, MPI_Group_incl, world_group, 1, &to);
    MPI_Win_post(origin, 0, w->win), MPI_Win_start(target, 0, w->win);
    MPI_Group_free(&origin), MPI_Group_free(&target);
    MPI_Put(&value, 1, MPI_INT, to, AT(posted), 1, MPI_INT, w->win);
    MPI_Win_complete(w->win);
    if (round % 2) MPI_Win_wait(w->win);
    else while (!GET(int, MPI_Win_test, w->win)) sched_yield();
    EQUAL(w->memory->posted, from + round);
}

/* Now and then it holds the lock for so long that others sleep. */
static void increment(MPI_Win win, int target, int round) {
    int count;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
    MPI_Get(&count, 1, MPI_INT, target, AT(counter), 1, MPI_INT, win);
    MPI_Win_flush(target, win);
    if (round == ROUNDS / 2) usleep(30000);
    count++;
    MPI_Put(&count, 1, MPI_INT, target, AT(counter), 1, MPI_INT, win);
    MPI_Win_unlock(target, win);
}

static int counter_of(MPI_Win win, int target) {
    int count;
    MPI_Win_lock_all(0, win);
    MPI_Get(&count, 1, MPI_INT, target, AT(counter), 1, MPI_INT, win);
    MPI_Win_unlock_all(win);
    return count;
}

static void *work(void *argument) {
    int thread = (intptr_t)argument;
    Window *w = own + thread;
    FOR(round, ROUNDS) fence(w, round), post_and_start(w, round);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
    FOR(round, ROUNDS) {
        increment(w->win, 0, round);
        CHECK(counter_of(w->win, 0) > round);
        if (thread < size) increment(shared.win, thread, round);
    }
    return NULL;
}

#define REFUSED(class, call) EQUAL(GET(int, MPI_Error_class, call), class)

static void misuse(MPI_Win win) {
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    REFUSED(MPI_ERR_RMA_SYNC, MPI_Win_unlock(rank, win));
    REFUSED(MPI_ERR_RMA_SYNC, MPI_Win_complete(win));
    REFUSED(MPI_ERR_RMA_SYNC, MPI_Win_wait(win));
    REFUSED(MPI_ERR_GROUP, MPI_Win_post(MPI_GROUP_NULL, 0, win));
    REFUSED(MPI_ERR_ASSERT, MPI_Win_fence(-1, win));
    REFUSED(MPI_ERR_LOCKTYPE, MPI_Win_lock(-1, rank, 0, win));
    REFUSED(MPI_ERR_RANK, MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win));
    EQUAL(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win), MPI_SUCCESS);
    REFUSED(MPI_ERR_RMA_SYNC, MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
    REFUSED(MPI_ERR_RMA_SYNC, MPI_Win_lock_all(0, win));
    EQUAL(MPI_Win_unlock(rank, win), MPI_SUCCESS);
}

static void make(Window *w, struct Memory *given) {
    if (given) MPI_Win_create(w->memory = given, sizeof *given, 1, MPI_INFO_NULL, WORLD, &w->win);
    else MPI_Win_allocate(sizeof *w->memory, 1, MPI_INFO_NULL, WORLD, &w->memory, &w->win);
    w->memory->counter = 0;
}

static void run(struct Memory given[THREADS + 1]) {
    FOR(i, THREADS) make(own + i, given ? given + i : NULL);
    make(&shared, given ? given + THREADS : NULL);
    MPI_Barrier(WORLD);

    pthread_t threads[THREADS];
    if (rank > 0 && rank == size - 1) {
        FOR(i, THREADS) work((void *)(intptr_t)i);
    } else {
        FOR(i, THREADS) pthread_create(threads + i, NULL, work, (void *)(intptr_t)i);
        FOR(i, THREADS) pthread_join(threads[i], NULL);
    }
    MPI_Barrier(WORLD);
    FOR(i, THREADS) EQUAL(counter_of(own[i].win, 0), size * ROUNDS);
    EQUAL(counter_of(shared.win, rank), rank < THREADS ? size * ROUNDS : 0);
    misuse(own[0].win);

    FOR(i, THREADS) MPI_Win_free(&own[i].win);
    MPI_Win_free(&shared.win);
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    MPI_Comm_group(WORLD, &world_group);
    static struct Memory given[THREADS + 1];
    run(NULL), run(given);
    MPI_Group_free(&world_group);
    return MPI_Finalize();
}
