/* Two ranks die at seeded moments amid constructors. Nobody revokes, and still no survivor waits for ever.
 * The argument is the seed.
 *
 * Ranks: 6
 * Survives deaths.
 */
#include "ulfm.h"
#include <sys/time.h>

static void die_within(int microseconds) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + rand() % microseconds}, NULL);
}

/* Whether a constructor has worked on all ranks. */
static bool all_have(MPI_Comm comm, int code) {
    CHECK(code == MPI_SUCCESS || code == FAILED);
    int flag = code == MPI_SUCCESS;
    return MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS && flag;
}

static void drop(MPI_Comm *comm) {
    if (*comm != MPI_COMM_NULL) WORKS(MPI_Comm_free(comm));
}

/* Merges an intercommunicator, and checks whatever succeeds. */
static void merge(MPI_Comm inter) {
    MPI_Comm merged;
    int one = 1, count;
    if (MPI_Intercomm_merge(inter, 0, &merged) != MPI_SUCCESS) return;
    if (MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, merged) == MPI_SUCCESS)
        EQUAL(count, size_of(inter) + GET(int, MPI_Comm_remote_size, inter));
    drop(&merged);
}

static void construct(MPI_Comm comm, char *program, int turn) {
    MPI_Comm half, inter = MPI_COMM_NULL, ring, children = MPI_COMM_NULL;
    int me = rank_in(comm), count = size_of(comm);
    if (all_have(comm, MPI_Comm_split(comm, me % 2, 0, &half)) &&
        all_have(comm, MPI_Intercomm_create(half, 0, comm, 1 - me % 2, turn, &inter)))
        merge(inter);
    all_have(comm, MPI_Cart_create(comm, 1, &count, INTS(1), 0, &ring));
    char seed[20], *arguments[] = {seed, NULL};
    sprintf(seed, "%d", rand());
    if (turn % 4 == 1 && all_have(comm, MPI_Comm_spawn(program, arguments, 2, MPI_INFO_NULL, 0, comm,
                                                       &children, MPI_ERRCODES_IGNORE)))
        merge(children);
    drop(&half), drop(&inter), drop(&ring), drop(&children);
}

int main(int argc, char **argv) {
    int seed = argc > 1 ? atoi(argv[1]) : 1;
    start();
    return_errors();
    srand(seed);
    MPI_Comm parent = GET(MPI_Comm, MPI_Comm_get_parent), comm;
    if (parent != MPI_COMM_NULL) {
        MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
        merge(parent);
        drop(&parent);
        return MPI_Finalize();
    }
    int first = rand() % size, second = (first + 1 + rand() % (size - 1)) % size;
    srand(seed + rank);
    if (rank == first || rank == second) die_within(seed % 2 ? 100000 : 5000);
    for (int turn = 0; size_of(comm = GET(MPI_Comm, MPIX_Comm_shrink, WORLD)) > size - 2; turn++) {
        construct(comm, argv[0], turn);
        drop(&comm);
    }
    construct(comm, argv[0], 1);
    return finish(2);
}
