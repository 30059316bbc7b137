/* Steps of short and long messages and collectives, each repeated on the survivors if it fails. The first survivor
 * prints who is left, and the time to the bit. An argument is a rank that kills itself.
 * Ranks: custom */
#include "ulfm/ulfm.h"
#include <signal.h>
#include <tutti_sim.h>

enum { STEPS = 30, INTS_IN_LONG = 20000 };

static bool step_succeeds(MPI_Comm comm, int step) {
    static int out[INTS_IN_LONG], in[INTS_IN_LONG];
    int me = rank_in(comm), count = size_of(comm), previous = (me + count - 1) % count, len = step % 2 ? INTS_IN_LONG : 8;
    FOR(i, len) out[i] = step + me + i;
    TUTTI_FLOPS(1e5 * (1 + me)) {}
    if (MPI_Sendrecv(out, len, MPI_INT, (me + 1) % count, 0, in, len, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE))
        return false;
    FOR(i, len) EQUAL(in[i], step + previous + i);
    if (MPI_Allreduce(out, in, len, MPI_INT, MPI_SUM, comm)) return false;
    FOR(i, len) EQUAL(in[i], count * (step + i) + count * (count - 1) / 2);
    if (MPI_Bcast(out, len, MPI_INT, step % count, comm)) return false;
    EQUAL(out[len - 1], step + step % count + len - 1);
    return true;
}

int main(int argc, char **argv) {
    start();
    MPI_Comm comm = WORLD;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int step = 0; step < STEPS;) {
        if (argc > 1 && rank == atoi(argv[1]) && step == 7) raise(SIGKILL);
        int is_well = step_succeeds(comm, step);
        if (!is_well) MPIX_Comm_revoke(comm);
        if (MPIX_Comm_agree(comm, &is_well) == MPI_SUCCESS && is_well) {
            step++;
        } else {
            MPI_Comm old = comm;
            EQUAL(MPIX_Comm_shrink(old, &comm), MPI_SUCCESS);
            if (old != WORLD) MPI_Comm_free(&old);
        }
    }
    int survivors[size];
    EQUAL(MPI_Gather(&rank, 1, MPI_INT, survivors, 1, MPI_INT, 0, comm), MPI_SUCCESS);
    if (rank_in(comm) == 0) {
        FOR(i, size_of(comm)) printf("%d ", survivors[i]);
        printf("at %.17g\n", MPI_Wtime());
    }
    return MPI_Finalize();
}
