/* Every send mode in every form, and every combined send and receive, around a ring.
 * Ranks: 1 2 3 */
#include "check.h"

enum { TAG = 5 };
enum Form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
static int form, large, count, *out, *in;

#define SEND(Name, Iname)                                                                                   \
    do {                                                                                                    \
        MPI_Request sent = MPI_REQUEST_NULL, received = post();                                             \
        MPI_Barrier(WORLD); /* ready mode needs the receive posted */                                       \
        if (form == BLOCKING) EITHER(large, MPI_##Name, OUTGOING, WORLD);                                   \
        if (form == NONBLOCKING) EITHER(large, MPI_##Iname, OUTGOING, WORLD, &sent);                        \
        if (form == PERSISTENT) EITHER(large, MPI_##Name##_init, OUTGOING, WORLD, &sent), MPI_Start(&sent); \
        finish(&sent, &received);                                                                           \
    } while (0)
#define OUTGOING out, count, MPI_INT, next_rank(), TAG
#define INCOMING in, count + 1, MPI_INT, previous_rank(), TAG
#define REPLACED in, count, MPI_INT, next_rank(), TAG, previous_rank(), TAG

static void check_received(MPI_Status status) {
    CHECK(status.MPI_SOURCE == previous_rank() && status.MPI_TAG == TAG);
    EQUAL(GET(int, MPI_Get_count, &status, MPI_INT), count);
    EQUAL(GET(MPI_Count, MPI_Get_count_c, &status, MPI_BYTE), count * sizeof(int));
    IS_SEQUENCE(in, count, previous_rank());
    EQUAL(in[count], -1);
    memset(in, -1, count * sizeof *in);
}

static MPI_Request post(void) {
    MPI_Request request;
    if (form == PERSISTENT) EITHER(large, MPI_Recv_init, INCOMING, WORLD, &request), MPI_Start(&request);
    else EITHER(large, MPI_Irecv, INCOMING, WORLD, &request);
    return request;
}

static void finish(MPI_Request *sent, MPI_Request *received) {
    await(sent);
    check_received(GET(MPI_Status, MPI_Wait, received));
    if (form == PERSISTENT) {
        MPI_Start(received), MPI_Barrier(WORLD), MPI_Start(sent), await(sent);
        check_received(GET(MPI_Status, MPI_Wait, received));
        MPI_Request_free(sent), MPI_Request_free(received);
    }
    CHECK(*sent == MPI_REQUEST_NULL && *received == MPI_REQUEST_NULL);
}

static void combined(void) {
    MPI_Status status;
    MPI_Request request = GET(MPI_Request, MPI_Isend, OUTGOING, WORLD);
    EITHER(large, MPI_Recv, INCOMING, WORLD, &status);
    await(&request), check_received(status);

    EITHER(large, MPI_Sendrecv, OUTGOING, INCOMING, WORLD, &status);
    check_received(status);
    memcpy(in, out, count * sizeof *in);
    EITHER(large, MPI_Sendrecv_replace, REPLACED, WORLD, &status);
    check_received(status);

    EITHER(large, MPI_Isendrecv, OUTGOING, INCOMING, WORLD, &request);
    check_received(GET(MPI_Status, MPI_Wait, &request));
    memcpy(in, out, count * sizeof *in);
    EITHER(large, MPI_Isendrecv_replace, REPLACED, WORLD, &request);
    check_received(GET(MPI_Status, MPI_Wait, &request));
}

static void synchronous_send_waits_for_its_receive(void) {
    MPI_Request request = GET(MPI_Request, MPI_Issend, &rank, 1, MPI_INT, next_rank(), TAG, WORLD);
    MPI_Probe(previous_rank(), TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    CHECK(!is_done(&request));
    MPI_Barrier(WORLD);
    EQUAL(receive_int(previous_rank(), TAG, WORLD), previous_rank());
    await(&request);
}

int main(void) {
    static const int counts[] = {0, 1, 13, 300, 4097, 70001, 600000};
    start();
    MPI_Buffer_attach(malloc(16 << 20), 16 << 20);
    FOR(c, LENGTH(counts)) {
        count = counts[c], out = sequence(count, rank), in = malloc((count + 1) * sizeof *in);
        memset(in, -1, (count + 1) * sizeof *in);
        for (large = 0; large < 2; large++) {
            for (form = 0; form < FORMS; form++) {
                CONTEXT("(count %d, large %d, form %d)", count, large, form);
                SEND(Send, Isend);
                SEND(Ssend, Issend);
                SEND(Rsend, Irsend);
                SEND(Bsend, Ibsend);
            }
            combined();
        }
        free(out), free(in);
    }
    synchronous_send_waits_for_its_receive();
    return MPI_Finalize();
}
