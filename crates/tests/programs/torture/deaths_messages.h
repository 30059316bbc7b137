/* The rounds of deaths.c that send messages and run collectives. */
#pragma once
#include "deaths.h"

enum { LONGEST = 1 << 18, TURNS = 4 };

/* With gaps at the receiver if the `stride` is 2. */
static bool pass_on(MPI_Comm ranks, int length, int stride, bool is_synchronous) {
    int *out = sequence(length, first_of(me, after(me))), *in = room(stride * length);
    MPI_Datatype type = committed(GET(MPI_Datatype, MPI_Type_vector, length, 1, stride, MPI_INT));
    MPI_Request send = MPI_REQUEST_NULL;
    bool is_well =
        OK((is_synchronous ? MPI_Issend : MPI_Isend)(out, length, MPI_INT, after(me), 0, ranks, &send)) &&
        OK(MPI_Recv(in, 1, type, before(me), 0, ranks, MPI_STATUS_IGNORE));
    if (is_well)
        FOR(i, length) EQUAL(in[stride * i], first_of(before(me), me) + i);
    else MPIX_Comm_revoke(ranks);
    is_well &= finish(ranks, &send, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
    retire(in, stride * length, is_well), retire(out, length, is_well);
    return is_well;
}

static bool ring(void) {
    FOR(turn, TURNS) {
        int length = pick_length(LONGEST), stride = 1 + (length < LONGEST / 4 && !pick(3));
        if (!pass_on(comm, length, stride, !pick(4))) return false;
    }
    return true;
}

/* Each rank sends to each. */
static bool wildcards(void) {
    int length = pick_length(LONGEST / count), *in[MOST_RANKS], *out[MOST_RANKS];
    MPI_Request receives[MOST_RANKS], sends[MOST_RANKS];
    bool is_well = true;
    FOR(i, count) {
        in[i] = room(length), out[i] = sequence(length, first_of(me, i));
        receives[i] = sends[i] = MPI_REQUEST_NULL;
        is_well &= OK(MPI_Irecv(in[i], length, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &receives[i]));
        is_well &= OK(MPI_Isend(out[i], length, MPI_INT, i, me, comm, &sends[i]));
    }
    uint64_t sources = 0;
    FOR(i, count) {
        MPI_Status status;
        if (!(is_well &= finish(comm, &receives[i], &status))) continue;
        EQUAL(status.MPI_TAG, status.MPI_SOURCE);
        CHECK(!(sources >> status.MPI_SOURCE & 1));
        sources |= 1ull << status.MPI_SOURCE;
        IS_SEQUENCE(in[i], length, first_of(status.MPI_SOURCE, me));
    }
    FOR(i, count) is_well &= finish(comm, &sends[i], MPI_STATUS_IGNORE);
    FOR(i, count) retire(in[i], length, is_well), retire(out[i], length, is_well);
    return is_well;
}

/* A manager that outlasts the deaths of its workers, by acknowledging them. Nobody revokes. */
static bool probes(void) {
    int manager = pick(count), length = pick_length(LONGEST / 2),
        *values = sequence(length, first_of(me, manager));
    bool is_well = me == manager || OK(MPI_Send(values, length, MPI_INT, manager, 0, comm));
    uint64_t settled = 1ull << me;
    while (me == manager && __builtin_popcountll(settled) < count) {
        MPI_Message message;
        MPI_Status status;
        if (OK(MPI_Mprobe(MPI_ANY_SOURCE, 0, comm, &message, &status))) {
            settled |= 1ull << status.MPI_SOURCE;
            if (OK(MPI_Mrecv(values, length, MPI_INT, &message, MPI_STATUS_IGNORE))) {
                IS_SEQUENCE(values, length, first_of(status.MPI_SOURCE, me));
                continue;
            }
        }
        is_well = false;
        if (GET(int, MPIX_Comm_is_revoked, comm)) break;
        int deaths = GET(int, MPIX_Comm_ack_failed, comm, count);
        MPI_Group failed = GET(MPI_Group, MPIX_Comm_get_failed, comm),
                  all = GET(MPI_Group, MPI_Comm_group, comm);
        CHECK(deaths > 0);
        FOR(i, deaths) settled |= 1ull << GET(int, MPI_Group_translate_ranks, failed, 1, &i, all);
        MPI_Group_free(&failed), MPI_Group_free(&all);
    }
    retire(values, length, is_well);
    return is_well;
}

/* Persistent or partitioned. */
static bool persistent(void) {
    enum { PARTS = 4 };
    int part = pick_length(LONGEST / 16), length = PARTS * part, is_partitioned = pick(2);
    int *out = sequence(length, first_of(me, after(me))), *in = room(length);
    MPI_Request requests[2];
    if (is_partitioned) {
        CHECK(OK(MPI_Precv_init(in, PARTS, part, MPI_INT, before(me), 0, comm, MPI_INFO_NULL, &requests[0])));
        CHECK(OK(MPI_Psend_init(out, PARTS, part, MPI_INT, after(me), 0, comm, MPI_INFO_NULL, &requests[1])));
    } else {
        CHECK(OK(MPI_Recv_init(in, length, MPI_INT, before(me), 0, comm, &requests[0])));
        CHECK(OK(MPI_Send_init(out, length, MPI_INT, after(me), 0, comm, &requests[1])));
    }
    bool is_well = true;
    for (int turn = 0; turn < TURNS && is_well; turn++) {
        memset(in, 0xff, length * sizeof *in);
        CHECK(OK(MPI_Startall(2, requests)));
        if (is_partitioned) CHECK(OK(MPI_Pready_range(0, PARTS - 1, requests[1])));
        FOR(i, 2) is_well &= finish(comm, &requests[i], MPI_STATUS_IGNORE);
        if (is_well) IS_SEQUENCE(in, length, first_of(before(me), me));
    }
    FOR(i, 2) MPI_Request_free(&requests[i]);
    retire(in, length, is_well), retire(out, length, is_well);
    return is_well;
}

/* Rank r brings r + i, so this is the sum over so many ranks. */
static void check_sums(const int *sums, int length, int ranks) {
    FOR(i, length) EQUAL(sums[i], ranks * (ranks - 1) / 2 + ranks * i);
}

/* A collective in its blocking form or its other. */
#define EITHER_FORM(Blocking, Immediate, ...) \
    (is_blocking ? OK(Blocking(__VA_ARGS__))  \
                 : OK(Immediate(__VA_ARGS__, &request)) && finish(ranks, &request, MPI_STATUS_IGNORE))

static bool collective(MPI_Comm ranks, int kind, int length, int root, bool is_blocking) {
    int *out = sequence(count * length, me), *in = room(count * length);
    MPI_Request request;
    bool is_well;
    switch (kind) {
    case 0:
        is_well = EITHER_FORM(MPI_Barrier, MPI_Ibarrier, ranks);
        break;
    case 1:
        is_well = EITHER_FORM(MPI_Bcast, MPI_Ibcast, out, count * length, MPI_INT, root, ranks);
        if (is_well) IS_SEQUENCE(out, count * length, root);
        break;
    case 2:
        is_well = EITHER_FORM(MPI_Allreduce, MPI_Iallreduce, out, in, length, MPI_INT, MPI_SUM, ranks);
        if (is_well) check_sums(in, length, count);
        break;
    case 3:
        is_well = EITHER_FORM(MPI_Reduce, MPI_Ireduce, out, in, length, MPI_INT, MPI_SUM, root, ranks);
        if (is_well && me == root) check_sums(in, length, count);
        break;
    case 4:
        is_well = EITHER_FORM(MPI_Scan, MPI_Iscan, out, in, length, MPI_INT, MPI_SUM, ranks);
        if (is_well) check_sums(in, length, me + 1);
        break;
    case 5:
        is_well =
            EITHER_FORM(MPI_Allgather, MPI_Iallgather, out, length, MPI_INT, in, length, MPI_INT, ranks);
        if (is_well)
            FOR(from, count) IS_SEQUENCE(in + from * length, length, from);
        break;
    case 6:
        is_well =
            EITHER_FORM(MPI_Gather, MPI_Igather, out, length, MPI_INT, in, length, MPI_INT, root, ranks);
        if (is_well && me == root)
            FOR(from, count) IS_SEQUENCE(in + from * length, length, from);
        break;
    case 7:
        is_well =
            EITHER_FORM(MPI_Scatter, MPI_Iscatter, out, length, MPI_INT, in, length, MPI_INT, root, ranks);
        if (is_well) IS_SEQUENCE(in, length, root + me * length);
        break;
    default:
        is_well = EITHER_FORM(MPI_Alltoall, MPI_Ialltoall, out, length, MPI_INT, in, length, MPI_INT, ranks);
        if (is_well)
            FOR(from, count) IS_SEQUENCE(in + from * length, length, from + me * length);
    }
    retire(in, count * length, is_well), retire(out, count * length, is_well);
    return is_well;
}

static bool collectives(void) {
    FOR(turn, TURNS) {
        int kind = pick(9), length = pick_length(LONGEST / 2 / count), root = pick(count);
        if (!collective(comm, kind, length, root, pick(3))) return false;
    }
    return true;
}

/* A constructor may fail on some ranks only, so all agree before they use what it has made. */
static bool intercommunicator(void) {
    if (count < 2) return true;
    int boundary = 1 + pick(count - 1), is_low = me < boundary, sum = -1;
    MPI_Comm side = MPI_COMM_NULL, both = MPI_COMM_NULL, merged = MPI_COMM_NULL;
    bool is_well =
        all_are_well(comm, OK(MPI_Comm_split(comm, is_low, 0, &side))) &&
        all_are_well(comm, OK(MPI_Intercomm_create(side, 0, comm, is_low ? boundary : 0, 1, &both)));
    if (is_well) {
        is_well = OK(MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, both));
        if (is_well) EQUAL(sum, is_low ? count - boundary : boundary);
        is_well = all_are_well(comm, is_well && OK(MPI_Intercomm_merge(both, !is_low, &merged))) &&
                  collective(merged, 2, 100, 0, true);
    }
    release(&merged), release(&both), release(&side);
    return is_well;
}

static bool topologies(void) {
    int length = pick_length(LONGEST / 8), neighbors[] = {before(me), after(me)};
    MPI_Comm line = MPI_COMM_NULL;
    int error = pick(2) ? MPI_Cart_create(comm, 1, &count, INTS(true), false, &line)
                        : MPI_Dist_graph_create_adjacent(comm, 2, neighbors, INTS(1, 1), 2, neighbors,
                                                         INTS(1, 1), MPI_INFO_NULL, false, &line);
    int *out = sequence(length, me), *in = room(2 * length);
    bool is_well = all_are_well(comm, OK(error));
    for (int turn = 0; turn < TURNS && is_well; turn++) {
        is_well = OK(MPI_Neighbor_allgather(out, length, MPI_INT, in, length, MPI_INT, line));
        if (is_well)
            FOR(i, 2) IS_SEQUENCE(in + i * length, length, neighbors[i]);
    }
    release(&line);
    retire(in, 2 * length, is_well), retire(out, length, is_well);
    return is_well;
}

/* The same ranks, in a session of their own. */
static bool sessions(void) {
    if (!is_first_job) return true;
    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_RETURN);
    MPI_Group ours = GET(MPI_Group, MPI_Comm_group, comm), world = GET(MPI_Group, MPI_Comm_group, WORLD);
    MPI_Group all = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    int members[MOST_RANKS];
    FOR(i, count) MPI_Group_translate_ranks(ours, 1, &i, world, &members[i]);
    MPI_Group group = GET(MPI_Group, MPI_Group_incl, all, count, members);
    char tag[32];
    snprintf(tag, sizeof tag, "%llx", (unsigned long long)shared);
    MPI_Comm made = MPI_COMM_NULL;
    int error = MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
    bool is_well = all_are_well(comm, OK(error)) && pass_on(made, pick_length(LONGEST), 1, false);
    release(&made);
    FOR(i, 4) MPI_Group_free((MPI_Group *[]){&ours, &world, &all, &group}[i]);
    return OK(MPI_Session_finalize(&session)) && is_well;
}

static void *work_in_thread(void *argument) {
    MPI_Comm ranks = *(MPI_Comm *)argument;
    uint64_t state = shared;
    FOR(turn, TURNS) {
        if (pass_on(ranks, draw_length(&state, LONGEST), 1, false) && collective(ranks, 2, 10, 0, true))
            continue;
        MPIX_Comm_revoke(ranks);
        return NULL;
    }
    return argument;
}

/* Threads with a communicator each, which get engines of their own. */
static bool threads(void) {
    MPI_Comm dups[] = {MPI_COMM_NULL, MPI_COMM_NULL};
    bool is_well = all_are_well(comm, OK(MPI_Comm_dup(comm, &dups[0])) && OK(MPI_Comm_dup(comm, &dups[1])));
    if (is_well) {
        pthread_t other;
        void *result;
        EQUAL(pthread_create(&other, NULL, work_in_thread, &dups[1]), 0);
        is_well = work_in_thread(&dups[0]);
        pthread_join(other, &result);
        is_well &= result != NULL;
    }
    FOR(i, 2) release(&dups[i]);
    return is_well;
}
