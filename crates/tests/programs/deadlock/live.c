/* Rank 0 keeps the others waiting for longer than a verdict takes, in the way that the argument names. Then all go on.
 * Ranks: custom */
#include "check.h"
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#define IS(name) !strcmp(argv[1], name)

static int seconds = 2, value;
static MPI_Request request;

static void release(void) {
    for (int to = 1; to < size; to++) send_int(1, to, 0, WORLD);
}

static void *send_later(void *unused) {
    sleep(seconds);
    send_int(1, 0, 1, WORLD);
    return unused;
}

static void *complete_later(void *unused) {
    sleep(seconds);
    MPI_Grequest_complete(request);
    return unused;
}

/* What a program does when its time is up. The status shows that it got this far. */
static void save(int signal) { _exit(42); }
static void save_in_thread(union sigval unused) { save(0); }

static void *save_on_expiry(void *timer) {
    CHECK(read(*(int *)timer, &(uint64_t){0}, 8) == 8);
    save(0);
    return NULL;
}

static void set_timer(char **argv) {
    static int descriptor;
    struct itimerspec setting = {.it_value = {.tv_sec = seconds}};
    struct sigevent in_thread = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = save_in_thread};
    timer_t timer;
    signal(SIGALRM, save);
    if (IS("alarm")) {
        alarm(seconds);
    } else if (IS("setitimer")) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {.tv_sec = seconds}}, NULL);
    } else if (IS("timer_signal") || IS("timer_thread")) {
        timer_create(CLOCK_MONOTONIC, IS("timer_thread") ? &in_thread : NULL, &timer);
        timer_settime(timer, 0, &setting, NULL);
    } else if (IS("timerfd")) {
        timerfd_settime(descriptor = timerfd_create(CLOCK_MONOTONIC, 0), 0, &setting, NULL);
        pthread_create(&(pthread_t){0}, NULL, save_on_expiry, &descriptor);
    } else {
        return;
    }
    receive_int(1, 1, WORLD);
}

static void *meet_in_session(void *delay) {
    if (delay) sleep(seconds);
    MPI_Info funneled = info_with("thread_level", "MPI_THREAD_FUNNELED");
    MPI_Session session = GET(MPI_Session, MPI_Session_init, funneled, MPI_ERRORS_ARE_FATAL);
    MPI_Group all = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_create_from_group, all, "late", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_free(&comm);
    MPI_Group_free(&all);
    MPI_Session_finalize(&session);
    return NULL;
}

static int query(void *state, MPI_Status *status) { return MPI_SUCCESS; }
static int free_state(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int complete) { return MPI_SUCCESS; }
static void add_slowly(void *in, void *inout, int *count, MPI_Datatype *type) { sleep(seconds); }

static void keep_waiting(char **argv) {
    double end = MPI_Wtime() + seconds;
    pid_t me = getpid();
    pthread_t thread;
    set_timer(argv);
    if (IS("sleeps")) {
        sleep(seconds);
    } else if (IS("computes")) {
        CHECK(nice(19) != -1);
        for (time_t began = time(NULL); time(NULL) <= began + seconds;) continue;
    } else if (IS("polls")) {
        for (; MPI_Wtime() < end; usleep(1000)) MPI_Iprobe(1, 0, WORLD, &value, MPI_STATUS_IGNORE);
    } else if (IS("reads")) {
        puts("reading"), fflush(stdout), getchar();
    } else if (IS("thread") || IS("late_thread")) {
        pthread_create(&thread, NULL, send_later, NULL);
        MPI_Recv(&value, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
        pthread_join(thread, NULL);
    } else if (IS("generalized")) {
        MPI_Grequest_start(query, free_state, cancel, NULL, &request);
        pthread_create(&thread, NULL, complete_later, NULL);
        await(&request);
        pthread_join(thread, NULL);
    } else if (IS("accepts")) {
        char port[MPI_MAX_PORT_NAME];
        MPI_Open_port(MPI_INFO_NULL, port);
        FAILS(MPI_ERR_PORT, MPI_Comm_accept(port, info_with("timeout", "2"), 0, SELF, &(MPI_Comm){0}));
    } else if (IS("serves")) {
        char port[MPI_MAX_PORT_NAME];
        MPI_Open_port(MPI_INFO_NULL, port);
        puts(port), fflush(stdout);
        MPI_Comm client = GET(MPI_Comm, MPI_Comm_accept, port, MPI_INFO_NULL, 0, SELF);
        receive_int(MPI_ANY_SOURCE, 0, client);
        MPI_Comm_disconnect(&client);
    } else if (IS("connects")) {
        MPI_Comm server = GET(MPI_Comm, MPI_Comm_connect, argv[2], MPI_INFO_NULL, 0, SELF);
        sleep(seconds);
        send_int(1, 0, 0, server);
        MPI_Comm_disconnect(&server);
    } else if (IS("stopped")) {
        /* It is stopped in the midst of a wait, and its message comes meanwhile. */
        if (fork() == 0) usleep(400000), kill(me, SIGSTOP), sleep(seconds), kill(me, SIGCONT), _exit(0);
        receive_int(1, 1, WORLD);
    } else if (IS("traced")) {
        int ready[2];
        CHECK(pipe(ready) == 0);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        if (fork() == 0) {
            CHECK(ptrace(PTRACE_SEIZE, me, 0, 0) == 0 && write(ready[1], "", 1) == 1);
            _exit(waitpid(me, NULL, __WALL) < 0);
        }
        CHECK(read(ready[0], &value, 1) == 1);
        receive_int(1, 1, WORLD);
    }
}

int main(int argc, char **argv) {
    bool has_threads = IS("thread") || IS("late_thread");
    start_with(has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED);
    if (IS("late_thread")) seconds = 14;
    if (IS("reduces")) MPI_Reduce(&rank, &value, 1, MPI_INT, GET(MPI_Op, MPI_Op_create, add_slowly, 1), 0, WORLD);
    if (IS("stopped") && rank == 1) usleep(600000), send_int(1, 0, 1, WORLD);
    /* Each waits for long, but never both at once. */
    if (IS("alternates")) FOR(turn, 8) {
        if (turn % 2 == rank) usleep(330000), send_int(1, 1 - rank, 1, WORLD);
        else receive_int(1 - rank, 1, WORLD);
    }
    /* Both wait while a message is in the network, once the test has cut that. */
    if (IS("crosses")) FOR(turn, 2) {
        if (rank == 0 && turn == 1) puts("connected"), fflush(stdout), getchar();
        if (rank == 0) send_int(1, 1, 1, WORLD), receive_int(1, 1, WORLD);
        else send_int(receive_int(0, 1, WORLD), 0, 1, WORLD);
    }
    /* Rank 0 waits for a session that a thread of rank 1 has yet to open. */
    if (IS("late_session")) {
        pthread_t thread;
        if (rank == 0) meet_in_session(NULL), send_int(1, 1, 1, WORLD);
        else pthread_create(&thread, NULL, meet_in_session, &seconds), receive_int(0, 1, WORLD), pthread_join(thread, NULL);
    }
    if (rank == 0) keep_waiting(argv), release();
    else MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
