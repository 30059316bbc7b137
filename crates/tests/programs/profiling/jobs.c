/* Jobs whose calls, bytes and messages are known. The first argument names one.
 * Ranks: custom */
#include "check.h"

static char out[4096], in[4096];

static void send_bytes(int bytes, int to, int tag, MPI_Comm comm) {
    MPI_Send(out, bytes, MPI_BYTE, to, tag, comm);
}

static void receive_bytes(int from, int tag, MPI_Comm comm) {
    MPI_Recv(in, sizeof in, MPI_BYTE, from, tag, comm, MPI_STATUS_IGNORE);
}

/* For 3 ranks: each way to send and receive. A message's tag is its size. */
static void messages(const char *name) {
    MPI_Comm reversed = GET(MPI_Comm, MPI_Comm_split, WORLD, 0, -rank);
    MPI_Comm_set_name(reversed, name);
    MPI_Request requests[2];
    MPI_Message message;
    if (rank == 0) {
        send_bytes(10, 0, 10, reversed);
        FOR(i, 2) receive_bytes(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD);
        MPI_Send_init(out, 40, MPI_BYTE, 1, 40, WORLD, requests);
        FOR(i, 2) MPI_Start(requests), await(requests);
        MPI_Request_free(requests);
    } else if (rank == 1) {
        MPI_Ssend(out, 20, MPI_BYTE, 0, 20, WORLD);
        FOR(i, 2) MPI_Irecv(in + 40 * i, 40, MPI_BYTE, 0, 40, WORLD, requests + i);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        send_bytes(99, MPI_PROC_NULL, 99, WORLD);
    } else {
        MPI_Mprobe(2, 10, reversed, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in, 10, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        MPI_Isend(out, 30, MPI_BYTE, 0, 30, WORLD, requests), await(requests);
        MPI_Irecv(in, 99, MPI_BYTE, 0, 99, WORLD, requests);
        MPI_Cancel(requests), await(requests);
    }
    MPI_Barrier(WORLD);
    MPI_Sendrecv_replace(out, 50, MPI_BYTE, next_rank(), 50, previous_rank(), 50, WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_free(&reversed);
}

/* For 3 ranks: the other ways to move data. */
static void blocks(const char *path) {
    MPI_Request request;
    MPI_Bcast(out, 1, MPI_BYTE, 0, WORLD);
    MPI_Gather(out, 2, MPI_BYTE, in, 2, MPI_BYTE, 1, WORLD);
    MPI_Scatterv(out, INTS(4, 0, 8), INTS(0, 4, 4), MPI_BYTE, in, INTS(4, 0, 8)[rank], MPI_BYTE, 2, WORLD);
    MPI_Alltoall_init(out, 25, MPI_INT, in, 25, MPI_INT, WORLD, MPI_INFO_NULL, &request);
    FOR(i, 2) MPI_Start(&request), await(&request);
    MPI_Request_free(&request);
    sum_over(WORLD, 1);

    MPI_Win window = GET(MPI_Win, MPI_Win_create, in, sizeof in, 1, MPI_INFO_NULL, WORLD);
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(out, 7, MPI_BYTE, 1, 0, 7, MPI_BYTE, window);
    if (rank == 0) MPI_Get(out + 7, 9, MPI_BYTE, 2, 0, 9, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File file =
        GET(MPI_File, MPI_File_open, WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL);
    MPI_File_write_at(file, 12 * rank, out, 3, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* For 2 ranks: the receiver waits for a late sender. */
static void late(void) {
    if (rank == 0) usleep(5000), send_bytes(984, 1, 0, WORLD);
    if (rank == 1) usleep(1000), receive_bytes(0, 0, WORLD);
}

/* For 3 ranks: rank 2 is late for one of two waits, and rank 1 for a barrier. */
static void sites(void) {
    MPI_Request requests[3];
    if (rank == 0) {
        FOR(i, 3) MPI_Irecv(NULL, 0, MPI_BYTE, i ? 2 : 1, i, WORLD, &requests[i]);
        MPI_Waitall(1, requests, MPI_STATUSES_IGNORE);     /* early */
        MPI_Waitall(2, requests + 1, MPI_STATUSES_IGNORE); /* late */
    }
    if (rank == 1) send_bytes(0, 0, 0, WORLD), usleep(60000);
    if (rank == 2) FOR(i, 2) usleep(15000), send_bytes(0, 0, 1 + i, WORLD);
    MPI_Barrier(WORLD);
}

/* For 2 ranks: rank 0 ends as `how` says, while rank 1 waits in a call that it has begun for sure. */
static void cut_short(const char *how) {
    if (rank == 1) MPI_Sendrecv(out, 8, MPI_BYTE, 0, 1, in, 8, MPI_BYTE, 0, 2, WORLD, MPI_STATUS_IGNORE);
    receive_bytes(1, 1, WORLD);
    if (!strcmp(how, "abort")) MPI_Abort(WORLD, 7);
    if (!strcmp(how, "crash")) raise(SIGKILL);
    if (!strcmp(how, "deadlock")) receive_bytes(1, 3, WORLD);
    pause();
}

static int on_delete(MPI_Comm comm, int keyval, void *value, void *state) { return rank_in(comm); }
static void *receiver(void *unused) { return receive_bytes(0, 5, SELF), NULL; }

/* For 1 rank: a call within a call, a second thread, many polls, and a spawned job. */
static void odd(char *program) {
    int keyval, found;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &keyval, NULL);
    MPI_Comm_set_attr(SELF, keyval, NULL);
    MPI_Comm_delete_attr(SELF, keyval);
    pthread_t thread;
    pthread_create(&thread, NULL, receiver, NULL);
    send_bytes(5, 0, 5, SELF);
    pthread_join(thread, NULL);
    FOR(i, 1000) MPI_Iprobe(0, 0, SELF, &found, MPI_STATUS_IGNORE);
    MPI_Comm child;
    MPI_Comm_spawn(program, (char *[]){"child", NULL}, 1, MPI_INFO_NULL, 0, SELF, &child,
                   MPI_ERRCODES_IGNORE);
    send_bytes(6, 0, 6, child);
    MPI_Comm_disconnect(&child);
}

static void child(void) {
    MPI_Comm parent = GET(MPI_Comm, MPI_Comm_get_parent);
    receive_bytes(0, 6, parent);
    MPI_Comm_disconnect(&parent);
}

static void polls(void) {
    int found;
    FOR(round, 2) {
        FOR(i, 100) MPI_Iprobe(0, 0, SELF, &found, MPI_STATUS_IGNORE);
        usleep(1000);
    }
}

static void ring(int rounds) {
    FOR(i, rounds) {
        MPI_Sendrecv_replace(out, 8, MPI_BYTE, next_rank(), i, previous_rank(), i, WORLD, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv) {
    start_with(strcmp(argv[1], "odd") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE);
    if (!strcmp(argv[1], "messages")) messages(argv[2]);
    if (!strcmp(argv[1], "blocks")) blocks(argv[2]);
    if (!strcmp(argv[1], "late")) late();
    if (!strcmp(argv[1], "sites")) sites();
    if (!strcmp(argv[1], "cut-short")) cut_short(argv[2]);
    if (!strcmp(argv[1], "odd")) odd(argv[0]);
    if (!strcmp(argv[1], "child")) child();
    if (!strcmp(argv[1], "polls")) polls();
    if (!strcmp(argv[1], "ring")) ring(atoi(argv[2]));
    MPI_Finalize();
}
