/* Derived datatypes, each beside the loops that a user would write instead (CASE-by-hand).
 * A `pack` case packs and then unpacks, on one rank; a `send` case is half of a ping-pong. */
#define BUFFER_BYTES (16 * MIB)
#include "steps.h"

enum { STRIDE = 16, MOST_BLOCKS = 32768 };

struct Particle {
    double position[3], spin[2];
    int id, cell;
    double charge, mass;
};

struct __attribute__((packed)) Migrant {
    double position[3];
    int id;
    double mass;
};

static struct Shape {
    void (*pack)(long n), (*unpack)(long n);
    long last; /* indexes the final double of `out` that is sent */
    int bytes;
} shape;
static double packed[BUFFER_BYTES / 8];
static int starts[MOST_BLOCKS], lengths[MOST_BLOCKS];

static void pack_column(long n) {
    for (long i = 0; i < n; i++) packed[i] = out[i * STRIDE];
}

static void unpack_column(long n) {
    for (long i = 0; i < n; i++) in[i * STRIDE] = packed[i];
}

static void column(long n) {
    MPI_Type_vector(n, 1, STRIDE, MPI_DOUBLE, &layout);
    shape = (struct Shape){pack_column, unpack_column, (n - 1) * STRIDE, n * 8};
}

static void pack_face(long n) {
    for (long row = 0; row < n * n; row++) memcpy(packed + 2 * row, out + row * n, 16);
}

static void unpack_face(long n) {
    for (long row = 0; row < n * n; row++) memcpy(in + row * n, packed + 2 * row, 16);
}

/* Two layers of a cube, across its fastest dimension. */
static void face(long n) {
    MPI_Type_create_subarray(3, (int[]){n, n, n}, (int[]){n, n, 2}, (int[]){0, 0, 0}, MPI_ORDER_C, MPI_DOUBLE,
                             &layout);
    shape = (struct Shape){pack_face, unpack_face, n * n * n - n + 1, n * n * 16};
}

static void pack_particles(long n) {
    const struct Particle *from = (void *)out;
    for (struct Migrant *to = (void *)packed; n--; to++, from++) {
        memcpy(to->position, from->position, sizeof to->position);
        to->id = from->id;
        to->mass = from->mass;
    }
}

static void unpack_particles(long n) {
    const struct Migrant *from = (void *)packed;
    for (struct Particle *to = (void *)in; n--; to++, from++) {
        memcpy(to->position, from->position, sizeof to->position);
        to->id = from->id;
        to->mass = from->mass;
    }
}

static void particles(long n) {
    MPI_Aint offsets[] = {0, offsetof(struct Particle, id), offsetof(struct Particle, mass)};
    MPI_Datatype fields[] = {MPI_DOUBLE, MPI_INT, MPI_DOUBLE}, record;
    MPI_Type_create_struct(3, (int[]){3, 1, 1}, offsets, fields, &record);
    MPI_Type_contiguous(n, record, &layout);
    MPI_Type_free(&record);
    shape = (struct Shape){pack_particles, unpack_particles, n * 8 - 1, n * sizeof(struct Migrant)};
}

static void pack_blocks(long n) {
    double *to = packed;
    for (long i = 0; i < n; i++)
        for (int j = 0; j < lengths[i]; j++) *to++ = out[starts[i] + j];
}

static void unpack_blocks(long n) {
    const double *from = packed;
    for (long i = 0; i < n; i++)
        for (int j = 0; j < lengths[i]; j++) in[starts[i] + j] = *from++;
}

static void scatter_blocks(long n, int longest) {
    int next = 0, total = 0;
    srand(1);
    for (long i = 0; i < n; i++) {
        starts[i] = next;
        total += lengths[i] = 1 + rand() % longest;
        next += lengths[i] + 1 + rand() % 8;
    }
    MPI_Type_indexed(n, lengths, starts, MPI_DOUBLE, &layout);
    shape = (struct Shape){pack_blocks, unpack_blocks, starts[n - 1] + lengths[n - 1] - 1, total * 8};
}

/* Runs of one to six doubles, at irregular places. */
static void blocks(long n) { scatter_blocks(n, 6); }

static void pack_points(long n) {
    for (long i = 0; i < n; i++) packed[i] = out[starts[i]];
}

static void unpack_points(long n) {
    for (long i = 0; i < n; i++) in[starts[i]] = packed[i];
}

/* Single doubles at irregular places, as on the border of an unstructured mesh. */
static void points(long n) {
    scatter_blocks(n, 1);
    shape.pack = pack_points;
    shape.unpack = unpack_points;
}

static void pack_typed(long unused) {
    (void)unused;
    out[0] = out[shape.last] = ++stamp;
    MPI_Pack(out, 1, layout, packed, shape.bytes, &(int){0}, WORLD);
    MPI_Unpack(packed, shape.bytes, &(int){0}, in, 1, layout, WORLD);
    expect(in[0] == stamp && in[shape.last] == stamp);
}

static void pack_by_hand(long n) {
    out[0] = out[shape.last] = ++stamp;
    shape.pack(n);
    shape.unpack(n);
    expect(in[0] == stamp && in[shape.last] == stamp);
}

static void send_typed(long unused) {
    (void)unused;
    round_trip(1, layout, shape.last);
}

static void send_by_hand(long n) {
    out[0] = out[shape.last] = ++stamp;
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            shape.pack(n);
            MPI_Send(packed, shape.bytes, MPI_BYTE, 1 - rank, 0, WORLD);
        } else {
            MPI_Recv(packed, shape.bytes, MPI_BYTE, sender, 0, WORLD, MPI_STATUS_IGNORE);
            shape.unpack(n);
        }
    }
    expect(in[0] == stamp && in[shape.last] == stamp);
}

/* clang-format off */
#define EACH_WAY(shape, label, n)                                           \
    {"pack-" #shape "-" label, 1, pack_typed, n, 1, shape},                 \
    {"pack-" #shape "-" label "-by-hand", 1, pack_by_hand, n, 1, shape},    \
    {"send-" #shape "-" label, 2, send_typed, n, 2, shape},                 \
    {"send-" #shape "-" label "-by-hand", 2, send_by_hand, n, 2, shape}

static const struct Case CASES[] = {
    EACH_WAY(column, "small", 64),    EACH_WAY(column, "large", 32768),
    EACH_WAY(face, "small", 8),       EACH_WAY(face, "large", 128),
    EACH_WAY(particles, "small", 16), EACH_WAY(particles, "large", 32768),
    EACH_WAY(blocks, "small", 32),    EACH_WAY(blocks, "large", MOST_BLOCKS),
    EACH_WAY(points, "small", 64),    EACH_WAY(points, "large", MOST_BLOCKS),
};
/* clang-format on */

int main(int argc, char **argv) { return run(CASES, LENGTH(CASES), argc, argv); }
