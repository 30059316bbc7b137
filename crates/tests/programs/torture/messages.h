/* Rounds of point-to-point traffic. */
#pragma once
#include "buffers.h"

typedef struct {
    int from, to, tag;
    long len;
    u64 key;
} Message;

enum { TAGS = 512 };

/* The first of a round's tags, which no other thread uses, and no round that is near. */
static int tag_base(void) { return (thread_number * 60 + round_number % 60) * TAGS; }

static int messages(Message *m, int most, int unique_tags) {
    long load[MOST_RANKS] = {0};
    int count = 1 + common_below(min(most, 8 * ranks)), shape = common_below(5), hub = common_below(ranks),
        other = common_below(ranks);
    FOR(i, count) {
        int from = shape == 0 || shape == 2 ? hub : common_below(ranks), to = shape == 1 ? hub
                                                                              : shape == 2
                                                                                  ? other
                                                                                  : common_below(ranks);
        if (shape == 2 && common_below(2)) {
            from = other;
            to = hub;
        }
        long len = random_size(min(budget - load[from], budget - load[to]) / (from == to ? 2 : 1));
        load[from] += len;
        load[to] += len;
        m[i] = (Message){from, to, tag_base() + (unique_tags ? i : common_below(3)), len, next(&common)};
    }
    return count;
}

static int may_buffer(long len) { return len <= 70 * KIB; }

typedef struct {
    Buffer b;
    Message *m;
    int receives, persistent;
} Transfer;

static void check_transfer(int i, MPI_Status *s, void *data) {
    Transfer *o = (Transfer *)data + i;
    if (o->receives) expect(s, o->m->from, o->m->tag, o->m->len);
    verify(&o->b, o->m->len, o->m->key, o->receives ? "Irecv" : "the buffer of an Isend");
    drop(&o->b);
}

static void reattach(void) {
    if (threads == 1) {
        void *p;
        int len;
        MPI_Buffer_detach(&p, &len);
        MPI_Buffer_attach(p, len);
    }
}

static void cancel_unmatched(MPI_Request *receive) {
    MPI_Status status;
    MPI_Cancel(receive);
    MPI_Wait(receive, &status);
    if (!GET(int, MPI_Test_cancelled, &status)) fail("not cancelled");
}

/* Many nonblocking and persistent transfers at once, in every mode. */
static void storm(void) {
    Message m[256];
    Transfer o[512];
    MPI_Request r[512], unmatched;
    int wild = common_below(3), ready = common_below(5) == 0, late = common_below(4) == 0, k = 0, nothing;
    int count = messages(m, 256, wild == 2), s = 0, v = 0, cancel = wild != 1 && own_below(4) == 0, met = 0,
        buffered = 0;
    if (cancel) MPI_Irecv(&nothing, 1, MPI_INT, MPI_ANY_SOURCE, tag_base() + TAGS - 1, comm, &unmatched);
    for (;;) {
        while (s < count && m[s].from != me) s++;
        while (v < count && m[v].to != me) v++;
        if (!met && (ready ? v == count : late && s == count)) {
            MPI_Barrier(comm);
            met = 1;
        }
        if (s == count && v == count) break;
        int receives = s == count || (v < count && (ready || (!late && own_below(2)))),
            persistent = own_below(8) == 0;
        Message *x = receives ? m + v++ : m + s++;
        Transfer *p = o + k;
        *p = (Transfer){receives ? buffer(x->len + (own_below(3) ? 0 : own_below(200)), 0, 1)
                                 : filled(x->len, x->key, 0),
                        x, receives, persistent};
        if (receives)
            (persistent ? MPI_Recv_init
                        : MPI_Irecv)(ARGS(p->b), wild == 2 && own_below(2) ? MPI_ANY_SOURCE : x->from,
                                     wild == 1 && own_below(2) ? MPI_ANY_TAG : x->tag, comm, r + k);
        else {
            int mode = own_below(8), b = mode == 1 && may_buffer(x->len);
            buffered |= b;
            (mode == 0           ? (persistent ? MPI_Ssend_init : MPI_Issend)
             : b                 ? (persistent ? MPI_Bsend_init : MPI_Ibsend)
             : mode < 5 && ready ? (persistent ? MPI_Rsend_init : MPI_Irsend)
             : persistent        ? MPI_Send_init
                                 : MPI_Isend)(ARGS(p->b), x->to, x->tag, comm, r + k);
        }
        if (persistent) MPI_Start(r + k);
        else if (own_below(2)) free_type(&p->b.l);
        k++;
        delay();
    }
    complete_all(k, r, check_transfer, o);
    FOR(i, k)
        if (o[i].persistent) MPI_Request_free(r + i);
    if (cancel) cancel_unmatched(&unmatched);
    if (buffered) reattach();
}

/* One blocking transfer after another, with every kind of probe. */
static void blocking(void) {
    Message m[256];
    int count = messages(m, 256, 1), buffered = 0;
    for (Message *x = m; x < m + count; x++) {
        if (x->from != me && x->to != me) continue;
        Buffer out = {0}, in = {0};
        MPI_Status s;
        MPI_Message found;
        int flag = 0, way = own_below(8);
        if (x->from == me) out = filled(x->len, x->key, 0);
        if (x->to == me) in = buffer(x->len + (own_below(3) ? 0 : own_below(200)), 0, 1);
        int source = own_below(3) ? x->from : MPI_ANY_SOURCE,
            tag = source == x->from && own_below(2) ? MPI_ANY_TAG : x->tag;
        delay();
        if (x->from == x->to) MPI_Sendrecv(ARGS(out), me, x->tag, ARGS(in), source, tag, comm, &s);
        else if (x->from == me) {
            int b = way == 1 && may_buffer(x->len);
            buffered |= b;
            (way == 0 ? MPI_Ssend : b ? MPI_Bsend : MPI_Send)(ARGS(out), x->to, x->tag, comm);
        } else {
            if (way == 0) MPI_Probe(source, tag, comm, &s);
            if (way == 1)
                for (; MPI_Iprobe(source, tag, comm, &flag, &s), !flag;) sched_yield();
            if (way == 2) MPI_Mprobe(source, tag, comm, &found, &s);
            if (way == 3)
                for (; MPI_Improbe(source, tag, comm, &flag, &found, &s), !flag;) sched_yield();
            if (way < 4) {
                expect(&s, x->from, x->tag, x->len);
                delay();
            }
            if (way == 2 || way == 3) MPI_Mrecv(ARGS(in), &found, &s);
            else MPI_Recv(ARGS(in), source, tag, comm, &s);
        }
        drop(&out);
        if (in.raw) {
            expect(&s, x->from, x->tag, x->len);
            verify(&in, x->len, x->key, "Recv");
            drop(&in);
        }
    }
    if (buffered) reattach();
}

static void ring(void) {
    for (int left = 1 + common_below(6); left--;) {
        int shift = common_below(ranks), to = (me + shift) % ranks, from = (me + ranks - shift) % ranks,
            tag = tag_base();
        long len = random_size(budget / 2);
        u64 key = next(&common);
        Buffer out = filled(len, key + me * 2, 0), in = {0};
        MPI_Status s;
        MPI_Request r;
        int is_blocking = own_below(2);
        delay();
        if (own_below(2)) {
            if (is_blocking) MPI_Sendrecv_replace(ARGS(out), to, tag, from, tag, comm, &s);
            else MPI_Isendrecv_replace(ARGS(out), to, tag, from, tag, comm, &r), delay(), MPI_Wait(&r, &s);
            verify(&out, len, key + from * 2, "Sendrecv_replace");
        } else {
            in = buffer(len, 0, 1);
            if (is_blocking) MPI_Sendrecv(ARGS(out), to, tag, ARGS(in), from, tag, comm, &s);
            else MPI_Isendrecv(ARGS(out), to, tag, ARGS(in), from, tag, comm, &r), delay(), MPI_Wait(&r, &s);
            drop(&out);
            verify(&in, len, key + from * 2, "Sendrecv");
        }
        expect(&s, from, tag, len);
        drop(&out);
        drop(&in);
    }
}

/* Many messages of one size between pairs, through buffers that are reused at once: a stream, a ping-pong or
 * an exchange. */
static void flow(void) {
    long len = random_size(budget / 4), times = min(1 + common_below(400), 1 + 4 * budget / (len + 1));
    int peer = me ^ (1 + common_below(ranks)), shape = common_below(3), plain = common_below(4),
        tag = tag_base();
    u64 key = next(&common);
    if (peer >= ranks) return;
    Buffer out = buffer(len, plain, 1), in = buffer(len, plain, 1);
    MPI_Status s;
    MPI_Request r;
    for (long i = 0; i < times; i++) {
        int sends = shape == 2 || (me < peer) == (shape == 0 || i % 2), receives = shape == 2 || !sends;
        if (sends) {
            lay_out(&out.l, out.p, len, derive(key, i, me));
            upload(&out);
        }
        delay();
        if (shape == 2) {
            MPI_Irecv(ARGS(in), peer, tag, comm, &r);
            MPI_Send(ARGS(out), peer, tag, comm);
            spoil(&out);
            MPI_Wait(&r, &s);
        } else if (sends) {
            MPI_Send(ARGS(out), peer, tag, comm);
            spoil(&out);
        } else MPI_Recv(ARGS(in), peer, tag, comm, &s);
        if (receives) {
            expect(&s, peer, tag, len);
            verify(&in, len, derive(key, i, peer), "flow");
        }
    }
    drop(&out);
    drop(&in);
}

/* MPI_ANY_SOURCE with MPI_ANY_TAG: each message must come once, and in its sender's order. */
static void wildcards(void) {
    Message m[128];
    Transfer o[128];
    MPI_Request r[128];
    int count = messages(m, 128, 1), k = 0, local = 0, at[MOST_RANKS] = {0};
    long most = 0;
    FOR(i, count) {
        if (m[i].to == me) {
            local++;
            if (m[i].len > most) most = m[i].len;
        }
        if (m[i].from != me) continue;
        o[k] = (Transfer){filled(m[i].len, m[i].key, 0), m + i};
        (own_below(5) ? MPI_Isend : MPI_Issend)(ARGS(o[k].b), m[i].to, m[i].tag, comm, r + k);
        k++;
        delay();
    }
    while (local) {
        int batch = most > 256 * KIB ? 1 : min(local, 1 + own_below(6));
        Buffer in[6];
        MPI_Request q[6];
        MPI_Status s[6];
        if (batch == 1) {
            MPI_Message found;
            int len;
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, s);
            MPI_Get_count(s, MPI_BYTE, &len);
            in[0] = buffer(len, 0, 1);
            MPI_Imrecv(ARGS(in[0]), &found, q);
        } else
            FOR(j, batch) {
                in[j] = buffer(most, 0, 1);
                MPI_Irecv(ARGS(in[j]), MPI_ANY_SOURCE, MPI_ANY_TAG, comm, q + j);
            }
        delay();
        MPI_Waitall(batch, q, s);
        FOR(j, batch) {
            int from = s[j].MPI_SOURCE;
            if (from < 0 || from >= ranks) fail("source %d", from);
            while (at[from] < count && (m[at[from]].from != from || m[at[from]].to != me)) at[from]++;
            if (at[from] == count) fail("one message too many from %d", from);
            Message *x = m + at[from]++;
            expect(s + j, from, x->tag, x->len);
            verify(in + j, x->len, x->key, "wildcard");
            drop(in + j);
        }
        local -= batch;
    }
    complete_all(k, r, check_transfer, o);
    MPI_Barrier(comm);
}

static void partitioned(void) {
    int a = 1 + common_below(8), b = 1 + common_below(8), to = (me + 1) % ranks,
        from = (me + ranks - 1) % ranks;
    long unit = 1 + random_size(budget / 2) / (a * b), len = unit * a * b;
    u64 key = next(&common);
    if (ranks == 1) return;
    Buffer out = buffer(len, 1, 1), in = buffer(len, 1, 1);
    MPI_Request r[2];
    MPI_Status s[2];
    MPI_Psend_init(out.address, a, unit * b, MPI_BYTE, to, tag_base(), comm, MPI_INFO_NULL, r);
    MPI_Precv_init(in.address, b, unit * a, MPI_BYTE, from, tag_base(), comm, MPI_INFO_NULL, r + 1);
    for (int i = 1 + common_below(3); i--;) {
        MPI_Startall(2, r);
        pattern(out.p, len, derive(key, i, me));
        upload(&out);
        for (int j = 0, first = own_below(a); j < a; j++) {
            delay();
            MPI_Pready((first + j) % a, r[0]);
        }
        MPI_Waitall(2, r, s);
        verify(&in, len, derive(key, i, from), "partitioned");
    }
    MPI_Request_free(r);
    MPI_Request_free(r + 1);
    drop(&out);
    drop(&in);
    MPI_Barrier(comm);
}
