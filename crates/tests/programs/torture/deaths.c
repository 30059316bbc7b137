/* Rounds of every kind of traffic, while ranks are killed at random moments: deaths SEED ROUNDS.
 *
 * Each call must end, and either have the right data or report a fault. After each round the survivors agree,
 * and shrink or spawn replacements if they must. In the end each prints a digest of what was agreed, which
 * must be the same on all.
 *
 * Ranks: custom */
#include "deaths.h"
#include "deaths_messages.h"
#include "deaths_objects.h"

static char **arguments;
static int first_size;

/* What a replacement must be told. */
static struct {
    int round, generation;
    uint64_t digest;
} history;

static void note(int value) { history.digest = mix(history.digest + value); }

/* A real kill, from the kernel's timer, in up to so many microseconds. Short delays are as likely as long
 * ones. */
static void die_within(int longest, uint64_t *state) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    long delay = 1 + draw_length(state, longest * 1000);
    if (draw(state, 3)) delay = 1 + draw(state, longest * 1000);
    timer_t timer;
    EQUAL(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    EQUAL(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, delay}}, NULL), 0);
}

/* When this process is to die: before a round, or else as these say. One of the first ranks never does. */
enum { AT_START = -1, NEVER = -2 };

static int draw_fate(uint64_t *state, int rounds, bool is_spared) {
    if (is_spared || draw(state, 2)) return NEVER;
    int round = draw(state, rounds + 2) - 1;
    /* Deaths in one round often meet the recovery from each other. */
    return draw(state, 3) ? round : (int)(mix(seed) % rounds);
}

static void shrink(void) {
    MPI_Comm smaller;
    MPI_Request request;
    if (pick(2)) {
        EQUAL(MPIX_Comm_shrink(comm, &smaller), MPI_SUCCESS);
    } else {
        EQUAL(MPIX_Comm_ishrink(comm, &smaller, &request), MPI_SUCCESS);
        EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    }
    /* It leaves out exactly the ranks that are known to be dead, but for those that have died since. */
    MPI_Group failed = GET(MPI_Group, MPIX_Comm_get_failed, comm), all = GET(MPI_Group, MPI_Comm_group, comm);
    MPI_Group kept = GET(MPI_Group, MPI_Comm_group, smaller);
    MPI_Group known = GET(MPI_Group, MPI_Group_union, kept, failed);
    EQUAL(GET(int, MPI_Group_size, known), count);
    FOR(i, 4) MPI_Group_free((MPI_Group *[]){&failed, &all, &kept, &known}[i]);
    adopt(smaller);
    note(count);
}

/* Both sides call this. As in examples/heat_ft.c, a replacement for which anything fails ends. */
static bool merge(MPI_Comm both, bool is_replacement) {
    MPI_Comm merged = MPI_COMM_NULL;
    bool is_merged = OK(MPI_Intercomm_merge(both, is_replacement, &merged));
    if (is_replacement && !is_merged) MPI_Abort(SELF, GIVEN_UP);
    bool is_well = OK(MPIX_Comm_agree(both, &(int){1}));
    CHECK(is_merged || !is_well);
    is_well = is_well && all_are_well(merged, OK(MPI_Bcast(&history, sizeof history, MPI_BYTE, 0, merged)));
    if (is_replacement && !is_well) MPI_Abort(SELF, GIVEN_UP);
    if (is_well) adopt(merged);
    else release(&merged);
    return is_well;
}

static bool replace(void) {
    char generation[12], ranks[12];
    snprintf(generation, sizeof generation, "%d", ++history.generation);
    snprintf(ranks, sizeof ranks, "%d", first_size);
    MPI_Comm both = MPI_COMM_NULL;
    char *words[] = {arguments[1], arguments[2], generation, ranks, NULL};
    int error = MPI_Comm_spawn(arguments[0], words, first_size - count, MPI_INFO_NULL, 0, comm, &both, NULL);
    bool is_well = all_are_well(comm, OK(error)) && merge(both, false);
    release(&both);
    return is_well;
}

static void play_round(bool may_spawn) {
    static bool (*const kinds[])(void) = {
        ring,     wildcards, probes, persistent, collectives, collectives, intercommunicator, topologies,
        sessions, threads,   fences, exposures,  locks,       atomics,     collective_io,     shared_pointer,
    };
    shared = mix(seed << 16 | history.round);
    int kind = pick(LENGTH(kinds)), before = count;
    bool spawns = may_spawn && pick(2);
    CONTEXT("in round %d, of kind %d, as %d of %d", history.round, kind, me, count);
    if (getenv("DEATHS_VERBOSE")) fprintf(stderr, "%d: %s\n", getpid(), context);
    bool is_well = all_are_well(comm, kinds[kind]());
    shared = mix(seed + history.round++);
    note(is_well);
    if (is_well) return;
    shrink();
    CHECK(count < before); /* nothing fails without a death */
    if (spawns && !replace()) shrink();
}

int main(int argc, char **argv) {
    arguments = argv, seed = atoi(argv[1]);
    int rounds = atoi(argv[2]), generation = argc > 3 ? atoi(argv[3]) : 0, place = atoi(getenv("PMI_RANK"));
    first_size = atoi(generation ? argv[4] : getenv("PMI_SIZE"));
    uint64_t own = mix(seed << 24 | generation << 12 | place);
    int fate = draw_fate(&own, rounds, !generation && place == (int)(seed % first_size));
    if (fate == AT_START || (generation && !draw(&own, 6))) die_within(10000, &own);

    start_with(MPI_THREAD_MULTIPLE);
    FOR(i, 2) MPI_Comm_set_errhandler(i ? SELF : WORLD, MPI_ERRORS_RETURN);
    MPI_Comm parent = GET(MPI_Comm, MPI_Comm_get_parent);
    if (generation) {
        MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
        merge(parent, true);
        MPI_Comm_free(&parent);
    } else {
        adopt(WORLD);
    }
    while (history.round < rounds) {
        if (history.round == fate) die_within(2000, &own);
        is_first_job = !history.generation;
        play_round(mix(seed + 1) % 4 == 0);
    }
    check_retired_buffers();
    release(&comm);
    if (fate == rounds) die_within(500, &own);
    CONTEXT("at the end");
    EQUAL(MPI_Finalize(), MPI_SUCCESS);
    printf("%016llx\n", (unsigned long long)history.digest);
}
