/* What a fabric may do by itself: long puts and gets in each kind of epoch, and accumulates under Open MPI's hint.
 * Ranks: 3 */
#include "check.h"

enum { LONG = 50000, ROUNDS = 20 };

static struct Memory {
    long counter, mutex, guarded;
    int bits[2];
    double sum;
    float greatest;
    short narrow;
    char unaligned[2 + sizeof(int)];
    int data[LONG];
} *memory;
static MPI_Win win;

#define AT(field) offsetof(struct Memory, field)

static void put(int *data, int to) { MPI_Put(data, LONG, MPI_INT, to, AT(data), LONG, MPI_INT, win); }

/* Whatever ends an epoch must not overtake its puts. */
static void copies(void) {
    int to = next_rank(), from = previous_rank(), *back = sequence(LONG, 0);
    MPI_Group all = GET(MPI_Group, MPI_Comm_group, WORLD);
    FOR(round, 3) {
        CONTEXT("(epoch %d)", round);
        int *data = sequence(LONG, 1000 * round + rank);
        if (round == 0) MPI_Win_fence(0, win), put(data, to), MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        if (round == 1) {
            MPI_Win_post(all, 0, win), MPI_Win_start(all, 0, win), put(data, to);
            MPI_Win_complete(win), MPI_Win_wait(win);
        }
        if (round == 2) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, to, 0, win), put(data, to), MPI_Win_unlock(to, win);
            MPI_Barrier(WORLD);
        }
        EQUAL(memory->data[LONG - 1], 1000 * round + from + LONG - 1);
        MPI_Barrier(WORLD), MPI_Win_lock(MPI_LOCK_SHARED, to, 0, win);
        MPI_Request request = GET(MPI_Request, MPI_Rget, back, LONG, MPI_INT, to, AT(data), LONG, MPI_INT, win);
        await(&request);
        IS_SEQUENCE(back, LONG, 1000 * round + rank);
        MPI_Win_unlock(to, win), MPI_Barrier(WORLD), free(data);
    }
    MPI_Group_free(&all), free(back);
}

static long swap_if(long expected, long new) {
    long old;
    MPI_Compare_and_swap(&new, &expected, &old, MPI_LONG, 0, AT(mutex), win), MPI_Win_flush(0, win);
    return old;
}

static long fetch_and(MPI_Op op, long operand, MPI_Aint at) {
    long old;
    MPI_Fetch_and_op(&operand, &old, MPI_LONG, 0, at, op, win), MPI_Win_flush(0, win);
    return old;
}

static void accumulate(void *operand, int count, MPI_Datatype type, MPI_Aint at, MPI_Op op) {
    MPI_Accumulate(operand, count, type, 0, at, count, type, op, win), MPI_Win_flush(0, win);
}

/* All ranks, the target too, update the same places of rank 0. */
static void accumulates(void) {
    int tickets = 0, total = ROUNDS * size, unaligned;
    MPI_Win_lock_all(0, win);
    FOR(round, ROUNDS) {
        tickets += fetch_and(MPI_SUM, 1, AT(counter));
        accumulate(&(double){0.5}, 1, MPI_DOUBLE, AT(sum), MPI_SUM);
        accumulate(&(float){round + rank}, 1, MPI_FLOAT, AT(greatest), MPI_MAX);
        accumulate(INTS(1 << rank, 1 << round), 2, MPI_INT, AT(bits), MPI_BOR);
        accumulate(&(short){1}, 1, MPI_SHORT, AT(narrow), MPI_SUM);
        accumulate(INTS(-1), 1, MPI_INT, AT(unaligned), MPI_SUM);
        while (swap_if(0, 1 + rank) != 0) continue;
        fetch_and(MPI_REPLACE, fetch_and(MPI_NO_OP, 0, AT(guarded)) + 1, AT(guarded));
        EQUAL(swap_if(1 + rank, 0), 1 + rank);
    }
    MPI_Win_unlock_all(win);
    EQUAL(sum_over(WORLD, tickets), total * (total - 1) / 2);
    if (rank > 0) return;
    memcpy(&unaligned, memory->unaligned, sizeof unaligned);
    HOLDS(memory->bits, (1 << size) - 1, (1 << ROUNDS) - 1);
    EQUAL(memory->guarded, total);
    EQUAL(memory->narrow, total);
    EQUAL(unaligned, -total);
    CHECK(memory->sum == total / 2.0 && memory->greatest == ROUNDS + size - 2);
}

int main(void) {
    start();
    MPI_Info info = info_with("acc_single_intrinsic", "true");
    memory = calloc(1, sizeof *memory);
    MPI_Win_create(memory, sizeof *memory, 1, info, WORLD, &win);
    copies();
    CONTEXT("(accumulates)"), accumulates();
    MPI_Win_free(&win), MPI_Info_free(&info), free(memory);
    return MPI_Finalize();
}
