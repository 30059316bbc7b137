/* A seeded mix of calls that checks its data and frees all that it makes, for soak.py to watch.
 * Usage: mpiexec -n N soak SEED SECONDS [ACTIVITY...]      (`soak --list` prints "ACTIVITY 0" lines)
 * After each batch, every rank prints its pid, the activities done and the bytes of its heap that are in use.
 */
#include <malloc.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) (int)(sizeof(array) / sizeof *(array))
enum { LONGEST = 1 << 17, MOST_RANKS = 64, BATCH = 100, BURST = 32, SPAWN_ONE_IN = 50 };

static int rank, size, next, previous;
static int out[LONGEST], in[LONGEST];
static long done;
static const char *program, *doing;
static unsigned short state[3]; /* equal on all ranks, so that they make the same choices */

static int below(int end) { return nrand48(state) % end; }

static int value(int owner, int index) { return (done % 1000 * MOST_RANKS + owner) * 31 + index; }

static void expect(int holds) {
    if (holds) return;
    fprintf(stderr, "rank %d received a wrong value in activity %ld, %s\n", rank, done, doing);
    MPI_Abort(WORLD, 2);
}

static void expect_from(int owner, const int *values, int count) {
    for (int i = 0; i < count; i++) expect(values[i] == value(owner, i));
}

static void expect_sum(MPI_Comm comm, int sum) {
    int found;
    MPI_Allreduce(&(int){1}, &found, 1, MPI_INT, MPI_SUM, comm);
    expect(found == sum);
}

static void ring(int n) {
    MPI_Sendrecv(out, n, MPI_INT, next, 0, in, n, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    expect_from(previous, in, n);
}

static void unexpected(int n) {
    MPI_Request requests[BURST];
    MPI_Message message;
    n = 1 + n / BURST;
    for (int tag = 0; tag < BURST; tag++)
        (below(4) ? MPI_Isend : MPI_Issend)(out, n, MPI_INT, next, tag, WORLD, &requests[tag]);
    for (int tag = BURST - 1; tag >= 0; tag--) {
        MPI_Mprobe(below(2) ? MPI_ANY_SOURCE : previous, tag, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in, n, MPI_INT, &message, MPI_STATUS_IGNORE);
        expect_from(previous, in, n);
    }
    MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
}

static void cancel(int n) {
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    MPI_Irecv(in, n, MPI_INT, previous, BURST + done % 30000, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    expect(cancelled);
}

static void buffered(int n) {
    static char room[sizeof out + MPI_BSEND_OVERHEAD];
    MPI_Buffer_attach(room, sizeof room);
    MPI_Bsend(out, n, MPI_INT, next, 0, WORLD);
    MPI_Recv(in, n, MPI_INT, previous, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&(void *){NULL}, &(int){0});
    expect_from(previous, in, n);
}

static void persistent(int n) {
    MPI_Request requests[3];
    int largest;
    MPI_Recv_init(in, n, MPI_INT, previous, 0, WORLD, &requests[0]);
    MPI_Send_init(out, n, MPI_INT, next, 0, WORLD, &requests[1]);
    MPI_Allreduce_init(out, &largest, 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[2]);
    for (int turns = 1 + below(3); turns--;) {
        MPI_Startall(3, requests);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < 3; i++) MPI_Request_free(&requests[i]);
    expect_from(previous, in, n);
    expect_from(size - 1, &largest, 1);
}

static void datatype(int n) {
    MPI_Datatype spread;
    n = (n + 1) / 2;
    MPI_Type_vector(n, 1, 2, MPI_INT, &spread);
    MPI_Type_commit(&spread);
    MPI_Sendrecv(out, n, MPI_INT, next, 0, in, 1, spread, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&spread);
    for (int i = 0; i < n; i++) expect(in[2 * i] == value(previous, i));
}

static void broadcast(int n) {
    MPI_Request request;
    int root = below(size);
    MPI_Ibcast(rank == root ? out : in, n, MPI_INT, root, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank != root) expect_from(root, in, n);
}

static void maximum(void *from, void *to, int *count, MPI_Datatype *unused) {
    (void)unused;
    MPI_Reduce_local(from, to, *count, MPI_INT, MPI_MAX);
}

static void reduce(int n) {
    MPI_Op own;
    MPI_Op_create(maximum, below(2), &own);
    MPI_Allreduce(out, in, n, MPI_INT, below(2) ? own : MPI_MAX, WORLD);
    MPI_Op_free(&own);
    expect_from(size - 1, in, n);
}

static void alltoall(int n) {
    n /= size;
    MPI_Alltoall(out, n, MPI_INT, in, n, MPI_INT, WORLD);
    for (int i = 0; i < n * size; i++) expect(in[i] == value(i / n, rank * n + i % n));
}

static void communicators(int n) {
    MPI_Comm copy, side, both;
    int boundary = 1 + n % (size - 1), low = rank < boundary;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_split(copy, low, 0, &side);
    MPI_Intercomm_create(side, 0, copy, low ? boundary : 0, 0, &both);
    expect_sum(side, low ? boundary : size - boundary);
    expect_sum(both, low ? size - boundary : boundary);
    MPI_Comm_free(&copy), MPI_Comm_free(&side), MPI_Comm_free(&both);
}

static void session(int n) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    (void)n;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "soak", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    expect_sum(comm, size);
    MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Session_finalize(&session);
}

static void window(int n) {
    MPI_Win win;
    int *cells = in;
    if (below(2)) MPI_Win_create(in, n * sizeof *in, sizeof *in, MPI_INFO_NULL, WORLD, &win);
    else MPI_Win_allocate(n * sizeof *in, sizeof *in, MPI_INFO_NULL, WORLD, &cells, &win);
    MPI_Win_fence(0, win);
    MPI_Put(out, n, MPI_INT, next, 0, n, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    expect_from(previous, cells, n);
    MPI_Barrier(WORLD);
    int before;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    MPI_Fetch_and_op(&(int){1}, &before, MPI_INT, next, 0, MPI_SUM, win);
    MPI_Win_unlock(next, win);
    expect_from(rank, &before, 1);
    MPI_Win_free(&win);
}

static void file(int n) {
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    expect(MPI_File_open(WORLD, "soak.data", mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_File_set_atomicity(file, 1);
    MPI_File_write_ordered(file, out, n, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_File_read_at_all(file, next * n * sizeof *in, in, n, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    expect_from(next, in, n);
}

static void spawn(int n) {
    MPI_Comm child;
    static int turns;
    (void)n;
    /* It is slow, so it is rare. The first comes early, as it opens what all later ones use. */
    if (turns++ % SPAWN_ONE_IN) return;
    MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &child, MPI_ERRCODES_IGNORE);
    expect_sum(child, 1);
    MPI_Comm_disconnect(&child);
}

#define NAMED(function) \
    { #function, function }
static const struct Activity {
    const char *name;
    void (*run)(int count);
} ACTIVITIES[] = {NAMED(ring),     NAMED(unexpected), NAMED(cancel), NAMED(buffered), NAMED(persistent),
                  NAMED(datatype), NAMED(broadcast),  NAMED(reduce), NAMED(alltoall), NAMED(communicators),
                  NAMED(session),  NAMED(window),     NAMED(file),   NAMED(spawn)};

static void run_one(char **names, int name_count) {
    const struct Activity *activity = &ACTIVITIES[below(LENGTH(ACTIVITIES))];
    int wanted = name_count == 0, count = 1 + below(LONGEST >> below(17));
    for (int i = 0; i < name_count; i++) wanted |= !strcmp(names[i], activity->name);
    if (!wanted) return;
    done++, doing = activity->name;
    for (int i = 0; i < count; i++) out[i] = value(rank, i);
    activity->run(count);
}

int main(int argc, char **argv) {
    if (argc == 2 && !strcmp(argv[1], "--list")) {
        for (int i = 0; i < LENGTH(ACTIVITIES); i++) printf("%s 0\n", ACTIVITIES[i].name);
        return 0;
    }
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        MPI_Comm_remote_size(parent, &size);
        expect_sum(parent, size);
        MPI_Comm_disconnect(&parent);
        return MPI_Finalize();
    }
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (argc < 3 || size < 2 || size > MOST_RANKS) {
        fprintf(stderr, "usage: mpiexec -n 2..%d soak SEED SECONDS [ACTIVITY...]\n", MOST_RANKS);
        MPI_Abort(WORLD, 2);
    }
    next = (rank + 1) % size, previous = (rank + size - 1) % size, program = argv[0];
    memcpy(state, &(long){atol(argv[1])}, sizeof state);
    double end = MPI_Wtime() + atof(argv[2]);
    for (int going = 1; going;) {
        for (int i = 0; i < BATCH; i++) run_one(argv + 3, argc - 3);
        going = MPI_Wtime() < end;
        MPI_Allreduce(MPI_IN_PLACE, &going, 1, MPI_INT, MPI_LAND, WORLD);
        struct mallinfo2 heap = mallinfo2();
        printf("%d %ld %zu\n", getpid(), done, heap.uordblks + heap.hblkhd);
        fflush(stdout);
    }
    return MPI_Finalize();
}
