/* Heat spreading through a plate, solved by ranks that may die, and checked against a serial run.
 *
 *     mpicc examples/heat_ft.c -o heat_ft && mpiexec --with-ft ulfm -n 4 ./heat_ft 2@130 0@310
 *
 * An argument RANK@STEP makes that rank kill itself. `kill -9` from outside works as well, at any moment.
 *
 * Each rank owns a strip of the plate. Every so many steps it saves the strip, and the next rank keeps a
 * copy. After a death the survivors spawn a replacement, which gets that copy, and all go back to the saved
 * step. */
#include <mpi.h>
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 128, STEPS = 500, STEPS_PER_CHECKPOINT = 50, MOST_TRIES = 10, NONE = -1 };

/* Some rows of the plate, inside a halo. The rim of the plate stays cold. */
typedef struct {
    int step, top, rows;
    double cell[SIDE + 2][SIDE + 2];
} Strip;

static MPI_Comm comm; /* always of the first size, with each replacement in the place of a dead rank */
static int rank, size;
static Strip now, saved = {.step = NONE}, kept = {.step = NONE}; /* `kept` is the previous rank's `saved` */

static int bytes_of(const Strip *strip) { return (char *)strip->cell[strip->rows + 2] - (char *)strip; }

/* A disc off the centre starts hot. */
static void start(Strip *strip, int place, int strips) {
    memset(strip, 0, sizeof *strip);
    strip->top = SIDE * place / strips, strip->rows = SIDE * (place + 1) / strips - strip->top;
    for (int i = 1; i <= strip->rows; i++)
        for (int j = 1; j <= SIDE; j++) {
            int y = strip->top + i - SIDE * 2 / 5, x = j - SIDE * 3 / 5;
            strip->cell[i][j] = x * x + y * y < SIDE * SIDE / 16 ? 100 : 0;
        }
}

static void step(Strip *strip) {
    static double next[SIDE + 2][SIDE + 2];
    double(*cell)[SIDE + 2] = strip->cell;
    for (int i = 1; i <= strip->rows; i++)
        for (int j = 1; j <= SIDE; j++)
            next[i][j] = (cell[i][j] + cell[i - 1][j] + cell[i + 1][j] + cell[i][j - 1] + cell[i][j + 1]) / 5;
    memcpy(cell[1], next[1], strip->rows * sizeof *next);
    strip->step++;
}

/* Like all below that communicate, this gives 0 on success. */
static int swap_halos(void) {
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    return MPI_Sendrecv(now.cell[1], SIDE + 2, MPI_DOUBLE, above, 0, now.cell[now.rows + 1], SIDE + 2,
                        MPI_DOUBLE, below, 0, comm, MPI_STATUS_IGNORE) ||
           MPI_Sendrecv(now.cell[now.rows], SIDE + 2, MPI_DOUBLE, below, 0, now.cell[0], SIDE + 2, MPI_DOUBLE,
                        above, 0, comm, MPI_STATUS_IGNORE);
}

/* Passes a strip round the ring of ranks, forward (1) or back (-1). */
static int pass(const Strip *out, Strip *in, int direction) {
    int to = (rank + size + direction) % size, from = (rank + size - direction) % size;
    return MPI_Sendrecv(out, bytes_of(out), MPI_BYTE, to, 1, in, sizeof *in, MPI_BYTE, from, 1, comm,
                        MPI_STATUS_IGNORE);
}

/* Whether anything has failed on any rank. All survivors get the same answer. */
static int has_failed(MPI_Comm ranks, int error) {
    int is_well = !error;
    if (error) MPIX_Comm_revoke(ranks); /* others may be waiting for this rank */
    return MPIX_Comm_agree(ranks, &is_well) != MPI_SUCCESS || !is_well;
}

/* The old checkpoint stays until all ranks have the new one. */
static int save(int error) {
    static Strip theirs;
    if (has_failed(comm, error || pass(&now, &theirs, 1))) return 1;
    saved = now, kept = theirs;
    return 0;
}

/* If a rank has died together with the keeper of its copy, or nothing is saved yet, all start from the
 * beginning. */
static int restore(void) {
    if (pass(&kept, &now, -1)) return 1;
    if (saved.step != NONE) now = saved;
    int oldest = now.step;
    if (MPI_Allreduce(MPI_IN_PLACE, &oldest, 1, MPI_INT, MPI_MIN, comm)) return 1;
    if (oldest == NONE) start(&now, rank, size);
    return 0;
}

/* Makes one communicator of survivors and replacements, in the order of their places. Both sides call this. A
 * replacement whose merge fails cannot know whether any survivor still waits for it, so it ends. */
static int merge(MPI_Comm both, int is_replacement) {
    MPI_Comm merged = MPI_COMM_NULL, ordered = MPI_COMM_NULL;
    int error = MPI_Intercomm_merge(both, is_replacement, &merged), is_well = 1;
    if (error && is_replacement) MPI_Abort(MPI_COMM_SELF, 1);
    error = MPIX_Comm_agree(both, &is_well) || has_failed(merged, MPI_Comm_split(merged, 0, rank, &ordered));
    if (merged != MPI_COMM_NULL) MPI_Comm_free(&merged);
    if (error && ordered != MPI_COMM_NULL) MPI_Comm_free(&ordered);
    if (!error) comm = ordered;
    return error;
}

/* Spawns a replacement for each rank of `old` that is not among the `survivors`, and tells it its place. */
static int spawn(char *program, MPI_Comm old, MPI_Comm survivors, MPI_Comm *both) {
    MPI_Group all, alive;
    MPI_Comm_group(old, &all);
    MPI_Comm_group(survivors, &alive);
    char places[SIDE][12], *programs[SIDE], *words[SIDE][3], **arguments[SIDE], ranks[12];
    int dead = 0, ones[SIDE];
    MPI_Info infos[SIDE];
    snprintf(ranks, sizeof ranks, "%d", size);
    for (int place = 0, found; place < size; place++) {
        MPI_Group_translate_ranks(all, 1, &place, alive, &found);
        if (found != MPI_UNDEFINED) continue;
        snprintf(places[dead], sizeof *places, "%d", place);
        words[dead][0] = places[dead], words[dead][1] = ranks, words[dead][2] = NULL;
        programs[dead] = program, arguments[dead] = words[dead], ones[dead] = 1,
        infos[dead++] = MPI_INFO_NULL;
    }
    MPI_Group_free(&all);
    MPI_Group_free(&alive);
    return MPI_Comm_spawn_multiple(dead, programs, arguments, ones, infos, 0, survivors, both,
                                   MPI_ERRCODES_IGNORE);
}

/* Fills the places of the dead. More may die meanwhile, and then it tries again. */
static void repair(char *program) {
    MPI_Comm old = comm;
    for (int error = 1, tries = 0; error;) {
        MPI_Comm survivors, both = MPI_COMM_NULL;
        if (++tries > MOST_TRIES) fprintf(stderr, "heat_ft: cannot spawn\n"), MPI_Abort(MPI_COMM_WORLD, 1);
        MPIX_Comm_shrink(old, &survivors);
        error = has_failed(survivors, spawn(program, old, survivors, &both)) || merge(both, 0);
        if (both != MPI_COMM_NULL) MPI_Comm_free(&both);
        MPI_Comm_free(&survivors);
    }
    if (old != MPI_COMM_WORLD) MPI_Comm_free(&old);
}

static void die_if_asked(char **arguments) {
    for (int victim, when; *arguments; arguments++)
        if (sscanf(*arguments, "%d@%d", &victim, &when) == 2 && victim == rank && when == now.step)
            raise(SIGKILL);
}

/* Both runs do the same sums in the same order, so they must agree to the last bit. */
static int count_rows_unlike_serial(int *unlike) {
    static Strip plate;
    for (start(&plate, 0, 1); plate.step < STEPS;) step(&plate);
    *unlike = 0;
    for (int i = 1; i <= now.rows; i++)
        *unlike += !!memcmp(now.cell[i], plate.cell[now.top + i], sizeof *now.cell);
    return MPI_Allreduce(MPI_IN_PLACE, unlike, 1, MPI_INT, MPI_SUM, comm);
}

/* Goes from the last checkpoint to the end, unless a rank dies. */
static int solve(char **arguments, int *unlike) {
    int error = restore();
    while (!save(error)) {
        if (now.step == STEPS) return has_failed(comm, count_rows_unlike_serial(unlike));
        for (int i = 0; i < STEPS_PER_CHECKPOINT && !error; i++) {
            die_if_asked(arguments);
            if (!(error = swap_halos())) step(&now);
        }
    }
    return 1;
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL) {
        MPI_Comm_set_errhandler(comm = MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        if (size > SIDE) fprintf(stderr, "heat_ft: at most %d ranks\n", SIDE), MPI_Abort(MPI_COMM_WORLD, 2);
    } else {
        MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
        rank = atoi(argv[1]), size = atoi(argv[2]);
        if (merge(parent, 1)) MPI_Abort(MPI_COMM_SELF, 1);
        MPI_Comm_free(&parent);
    }

    int unlike;
    while (solve(argv + 1, &unlike)) repair(argv[0]);
    if (rank == 0) {
        printf("heat_ft: %d steps of a %d x %d plate on %d ranks: ", STEPS, SIDE, SIDE, size);
        if (unlike) printf("%d rows differ from the serial result\n", unlike);
        else printf("equal to the serial result\n");
    }
    if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
    MPI_Finalize();
    return unlike != 0;
}
