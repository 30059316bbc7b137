/* Disconnecting and finalizing complete freed receives, and MPI_Finalize waits for the connected jobs that live.
 * Ranks: alone 2 */
#include "check.h"

#include <fcntl.h>
#include <spawn.h>

enum { LONG = 300000 };

/* How the server and a client part. */
enum { DISCONNECTS, KEEPS, FREES, IN_SESSION, DIES, OUTLIVES, TWICE, WAYS };

static MPI_Comm comm_of_own(MPI_Session session) {
    MPI_Group own = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://SELF");
    return GET(MPI_Comm, MPI_Comm_create_from_group, own, "", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
}

static int client(const char *port, int way) {
    /* The end of one session does not end the connection of another. */
    if (way == TWICE) {
        MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
        GET(MPI_Comm, MPI_Comm_connect, port, MPI_INFO_NULL, 0, comm_of_own(session));
        MPI_Session_finalize(&session);
    }
    MPI_Comm inter = GET(MPI_Comm, MPI_Comm_connect, port, MPI_INFO_NULL, 0, WORLD);
    if (way == OUTLIVES) {
        MPI_Comm_free(&inter);
        /* Its input ends once the server has finalized. */
        EQUAL(getchar(), EOF);
        return MPI_Finalize();
    }
    if (way == TWICE) {
        usleep(600000);
        kill(getppid(), SIGUSR1);
        return MPI_Finalize();
    }
    usleep(50000 * (1 + way));
    /* It leaves a fork behind, until the server has finalized. */
    if (way == DIES) fork() ? raise(SIGKILL) : (getchar(), _exit(0));
    FOR(server, GET(int, MPI_Comm_remote_size, inter)) {
        MPI_Send(sequence(LONG, way), LONG, MPI_INT, server, 0, inter);
        send_int(way, server, 1, inter);
    }
    if (way == DISCONNECTS) MPI_Comm_disconnect(&inter);
    if (way == FREES) MPI_Comm_free(&inter);
    return MPI_Finalize();
}

static pid_t clients[WAYS];
static int *rooms[WAYS], words[WAYS];
static volatile sig_atomic_t has_signal;

static void note_signal(int number) { has_signal = true; }

static MPI_Comm admit(char *program, int way, MPI_Comm comm) {
    char port[MPI_MAX_PORT_NAME], number[] = {'0' + way, 0};
    if (rank_in(comm) == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        EQUAL(posix_spawn(&clients[way], program, NULL, NULL, (char *[]){program, port, number, NULL}, environ), 0);
    }
    if (way == TWICE) GET(MPI_Comm, MPI_Comm_accept, port, MPI_INFO_NULL, 0, comm);
    MPI_Comm inter = GET(MPI_Comm, MPI_Comm_accept, port, MPI_INFO_NULL, 0, comm);
    if (way < DIES) {
        rooms[way] = sequence(LONG, -1), words[way] = -1;
        MPI_Request_free(&(MPI_Request){GET(MPI_Request, MPI_Irecv, rooms[way], LONG, MPI_INT, 0, 0, inter)});
        MPI_Request_free(&(MPI_Request){GET(MPI_Request, MPI_Irecv, &words[way], 1, MPI_INT, 0, 1, inter)});
    }
    return inter;
}

static void has_arrived(int way) {
    CONTEXT("way %d", way);
    IS_SEQUENCE(rooms[way], LONG, way);
    EQUAL(words[way], way);
}

int main(int argc, char **argv) {
    start();
    if (argc > 1) return client(argv[1], atoi(argv[2]));

    MPI_Comm_disconnect(&(MPI_Comm){admit(argv[0], DISCONNECTS, WORLD)});
    has_arrived(DISCONNECTS);

    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    admit(argv[0], IN_SESSION, comm_of_own(session));
    MPI_Session_finalize(&session);
    has_arrived(IN_SESSION);

    int input[2];
    EQUAL(pipe2(input, O_CLOEXEC), 0);
    dup2(input[0], 0);
    MPI_Comm_free(&(MPI_Comm){admit(argv[0], OUTLIVES, WORLD)});
    admit(argv[0], KEEPS, WORLD);
    MPI_Comm_free(&(MPI_Comm){admit(argv[0], FREES, WORLD)});
    admit(argv[0], DIES, WORLD);
    signal(SIGUSR1, note_signal);
    admit(argv[0], TWICE, WORLD);
    EQUAL(MPI_Finalize(), MPI_SUCCESS);
    has_arrived(KEEPS), has_arrived(FREES);
    CHECK(!clients[TWICE] || has_signal);

    close(input[1]);
    FOR(way, WAYS) {
        int status;
        if (!clients[way]) continue;
        EQUAL(waitpid(clients[way], &status, 0), clients[way]);
        EQUAL(status, way == DIES ? SIGKILL : 0);
    }
}
