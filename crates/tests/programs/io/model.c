/* Random views, buffers, hints and forms of access, against a file kept as an array of bytes. All ranks draw
 * the same numbers, so each knows every rank's part. Views may overlap, and then write the same values.
 * Ranks: 1 2 5 */
#include "files.h"

enum { CASES = 120, MOST_FILE = 3 << 20, MOST_DATA = 1 << 16, MOST_BLOCKS = 300, MOST_RANKS = 5 };

static uint64_t seed = 20251225;
static unsigned char model[MOST_FILE], actual[MOST_FILE], memory[2 * MOST_DATA];

static int below(int end) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (seed >> 33) % end;
}

/* One rank's access: blocks that are repeated `outer` times `stride` apart, which is tiled `extent` apart. */
static struct Part {
    int disp, blocks, lengths[MOST_BLOCKS], places[MOST_BLOCKS], outer, stride, extent;
    int offset, len, addresses[MOST_DATA];
} parts[MOST_RANKS];

static void draw(struct Part *part, int longest_run, int longest_gap, int most_data) {
    int end = 0;
    part->disp = below(4) ? below(50) : below(50000);
    part->blocks = 1 + below(below(3) ? 4 : MOST_BLOCKS);
    FOR(i, part->blocks) {
        part->places[i] = end + below(longest_gap + 1);
        part->lengths[i] = i == 0 ? 1 + below(longest_run) : below(longest_run + 1);
        end = part->places[i] + part->lengths[i];
    }
    part->outer = 1 + below(3);
    part->stride = end + below(longest_gap + 1);
    part->extent = part->outer * part->stride + below(2) * below(longest_gap + 1);
    part->offset = below(2) * below(200);
    int wanted = below(8) ? below(most_data) : 0, skipped = 0;
    part->len = 0;
    for (long tile = part->disp;; tile += part->extent)
        FOR(copy, part->outer)
            FOR(block, part->blocks)
                FOR(byte, part->lengths[block]) {
                    long address = tile + copy * part->stride + part->places[block] + byte;
                    if (part->len == wanted || address >= MOST_FILE) return;
                    if (skipped++ >= part->offset) part->addresses[part->len++] = address;
                }
}

static void set_view(MPI_File file, struct Part *part, MPI_Info info) {
    MPI_Datatype blocks =
        GET(MPI_Datatype, MPI_Type_indexed, part->blocks, part->lengths, part->places, MPI_BYTE);
    MPI_Datatype copies = GET(MPI_Datatype, MPI_Type_create_hvector, part->outer, 1, part->stride, blocks);
    MPI_File_set_view(file, part->disp, MPI_BYTE, resized(copies, part->extent), "native", info);
}

static MPI_Info random_hints(void) {
    char number[16];
    sprintf(number, "%d", below(2) ? 1 << 20 : 200 + below(20000));
    MPI_Info info = info_with("cb_buffer_size", number);
    sprintf(number, "%d", 1 + below(size));
    MPI_Info_set(info, "cb_nodes", number);
    sprintf(number, "%d", 1 + below(5000));
    MPI_Info_set(info, "striping_unit", number);
    return info;
}

/* Gives the bytes that were moved. They lie `step` apart in memory. */
static int transfer(MPI_File file, bool reads, struct Part *part, int step) {
    MPI_Datatype type = resized(MPI_BYTE, step);
    MPI_Status status;
    MPI_Request request;
    int offset = part->offset, len = part->len;
    switch (below(3) * 2 + reads) {
    case 0:
        MPI_File_write_at(file, offset, memory, len, type, &status);
        break;
    case 1:
        MPI_File_read_at(file, offset, memory, len, type, &status);
        break;
    case 2:
        MPI_File_write_at_all(file, offset, memory, len, type, &status);
        break;
    case 3:
        MPI_File_read_at_all(file, offset, memory, len, type, &status);
        break;
    case 4:
        MPI_File_iwrite_at_all(file, offset, memory, len, type, &request), MPI_Wait(&request, &status);
        break;
    case 5:
        MPI_File_iread_at_all(file, offset, memory, len, type, &request), MPI_Wait(&request, &status);
        break;
    }
    return count_of(&status, type);
}

static unsigned char value_at(int address, int turn) {
    return 1 + (address * 7 + address / 251 + turn) % 254;
}

int main(void) {
    start_in_new_directory();
    MPI_File file = opened("modelled", NEW);
    struct Part *own = &parts[rank];
    FOR(turn, CASES) {
        CONTEXT("case %d", turn);
        int run = INTS(1, 9, 300, 30000)[below(4)], gap = INTS(0, 3, 100, 60000)[below(4)];
        int most_data = below(3) ? 3000 : MOST_DATA, step = 1 + below(2), len = below(2) * below(100000);
        FOR(i, size) draw(&parts[i], run, gap, most_data);
        memset(model, 0, sizeof model);
        FOR(i, len) model[i] = value_at(i, turn + 100);
        fill("modelled", model, len);
        set_view(file, own, random_hints());
        MPI_File_set_atomicity(file, below(10) == 0);

        FOR(i, own->len) memory[i * step] = value_at(own->addresses[i], turn);
        EQUAL(transfer(file, false, own, step), own->len);
        FOR(other, size)
            FOR(i, parts[other].len) {
                int address = parts[other].addresses[i];
                model[address] = value_at(address, turn);
                if (address >= len) len = address + 1;
            }
        EQUAL(contents("modelled", actual, sizeof actual), len);
        CHECK(!memcmp(actual, model, len));

        /* Other views read what is left of the file. */
        if (below(2)) MPI_File_set_size(file, len = below(len + 1));
        FOR(i, size) draw(&parts[i], run, gap, most_data);
        set_view(file, own, random_hints());
        memset(memory, 0xff, sizeof memory);
        int got = transfer(file, true, own, step), there = 0;
        while (there < own->len && own->addresses[there] < len) there++;
        EQUAL(got, there);
        FOR(i, own->len * step)
            EQUAL(memory[i], i % step || i / step >= got ? 0xff : model[own->addresses[i / step]]);
    }
    MPI_File_close(&file);
    return finish();
}
