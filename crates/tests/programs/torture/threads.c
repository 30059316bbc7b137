/* The torture test with threads.
 *
 *     mpiexec -n RANKS ./threads SEED PHASES THREADS multiple|serialized|funneled
 *
 * In each phase the main thread starts transfers, and then the work of THREADS threads is done. A rank may do
 * that with fewer, each of which takes the lowest number that is left, so ranks may differ in their thread
 * levels. It has the variables of torture.c. Uses a GPU. Ranks: custom */
#include "sharing.h"

enum { ROUNDS_PER_PHASE = 8, PARTS = 2 };

/* The communicators of one thread number. */
typedef struct {
    MPI_Comm parent, duplicates[DUPLICATES], parts[PARTS];
} Comms;

static Comms comms[MOST_THREADS];
static MPI_Comm shared_comms[2];
static MPI_Info hint;
static long phase;
static atomic_int next_number;

static void duplicate_as(int which, MPI_Comm parent, MPI_Comm *copy) {
    duplicate(parent, which == OWN_HINTED || which == SHARED_HINTED ? hint : MPI_INFO_NULL, copy);
}

/* Beyond those of KINDS: a spread that is completed at once or left, an adoption, an indirect wait, and
 * medium messages. */
static void play_shared(Comms *c) {
    play("rfSSLLAAIIIMMM", c->duplicates[SHARED + common_below(2)]);
    if (kind == 'S') complete_batch(spread(c->duplicates, DUPLICATES));
    if (kind == 'L') leave_batch(spread(c->duplicates, DUPLICATES));
    if (kind == 'A') adopt_batch();
    if (kind == 'I') indirect(c->duplicates);
    if (kind == 'M') copy_together(comm);
}

static void play_own(Comms *c) {
    int slot = common_below(SHARED + PARTS);
    MPI_Comm *chosen = slot < SHARED ? c->duplicates + slot : c->parts + slot - SHARED;
    play(slot == OWN_HINTED ? "rfpccoann" : KINDS, *chosen);
    /* The first collectives only move the communicator's partners to its shard. */
    if (kind == 'c')
        FOR(i, 3) collectives();
    if (kind != 'n') return;
    MPI_Comm_free(chosen);
    if (slot < SHARED) duplicate_as(slot, c->parent, chosen);
    else split_at_random(c->parent, chosen);
}

static void begin(int number, int round) {
    thread_number = number, round_number = phase * ROUNDS_PER_PHASE + round, kind = '-';
    begin_round();
    use(MPI_COMM_WORLD);
}

static void *work(void *number) {
    Comms *c = comms + (intptr_t)number;
    begin((intptr_t)number, 0);
    if (uses_gpu) use_gpu(world_rank + thread_number);
    answer_early(c->duplicates[OWN]);
    use_shared_type(c->duplicates[common_below(DUPLICATES)]);
    int partitions_at = 1 + own_below(ROUNDS_PER_PHASE - 1), window_at = 1 + own_below(ROUNDS_PER_PHASE - 1);
    for (int round = 1; round < ROUNDS_PER_PHASE; round++) {
        begin(thread_number, round);
        if (round == partitions_at) use_shared_partitions();
        if (round == window_at) use_shared_window();
        (common_below(2) ? play_shared : play_own)(c);
    }
    use(MPI_COMM_WORLD);
    compete();
    return 0;
}

static void *work_off(void *unused) {
    for (intptr_t number; (number = next_number++) < threads;) work((void *)number);
    return 0;
}

static pthread_t start_thread(void *(*body)(void *), intptr_t number) {
    pthread_t id;
    if (pthread_create(&id, 0, body, (void *)number)) fail("the test cannot start a thread");
    return id;
}

static void do_all_work(int level, int is_alone) {
    if (level == MPI_THREAD_SERIALIZED) {
        FOR(number, threads) pthread_join(start_thread(work, number), 0);
        return;
    }
    pthread_t others[MOST_THREADS];
    int count = is_alone ? 0 : own_below(3) ? threads - 1 : own_below(threads);
    next_number = 0;
    FOR(i, count) delay(), others[i] = start_thread(work_off, 0);
    work_off(0);
    FOR(i, count) pthread_join(others[i], 0);
}

int main(int argc, char **argv) {
    if (argc != 5)
        return fprintf(stderr, "usage: threads SEED PHASES THREADS multiple|serialized|funneled\n"), 2;
    int level = *argv[4] == 'm'   ? MPI_THREAD_MULTIPLE
                : *argv[4] == 's' ? MPI_THREAD_SERIALIZED
                                  : MPI_THREAD_FUNNELED;
    threads = atoi(argv[3]);
    start_torture(argv + 1, level);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Info_create(&hint);
    MPI_Info_set(hint, "mpi_assert_no_any_tag", "true");
    begin(threads, 0);
    for (Comms *c = comms; c < comms + threads; c++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &c->parent);
        FOR(i, SHARED) duplicate_as(i, c->parent, c->duplicates + i);
        FOR(i, PARTS) split_at_random(c->parent, c->parts + i);
    }
    long phases_alone = level == MPI_THREAD_MULTIPLE ? own_below(3) : rounds;
    for (; phase < rounds; phase++) {
        begin(threads, 0);
        FOR(i, 2) {
            duplicate_as(SHARED + i, MPI_COMM_WORLD, shared_comms + i);
            FOR(number, threads) comms[number].duplicates[SHARED + i] = shared_comms[i];
        }
        make_shared(shared_comms[common_below(2)], hint);
        Batch *in_flight = spread(comms[common_below(threads)].duplicates, DUPLICATES);
        in_flight->starter = 0;
        leave_batch(in_flight);
        FOR(number, threads) begin(number, 0), post_early(comms[number].duplicates[OWN]);
        do_all_work(level, phase < phases_alone);
        begin(threads, 1);
        FOR(i, 2) MPI_Comm_free(shared_comms + i);
        while (adopt_batch()) {
        }
        free_shared();
    }
    for (Comms *c = comms; c < comms + threads; c++) {
        MPI_Comm_free(&c->parent);
        FOR(i, SHARED) MPI_Comm_free(c->duplicates + i);
        FOR(i, PARTS) MPI_Comm_free(c->parts + i);
    }
    MPI_Info_free(&hint);
    return finish_torture();
}
