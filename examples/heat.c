/* Heat spreading through a plate, solved on a grid of ranks and checked against a serial run.
 *
 *     mpicc examples/heat.c -o heat && mpiexec -n 4 ./heat
 *
 * Each rank owns one tile of the plate and keeps a halo, one cell wide, of its neighbours' edges. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 256, STEPS = 500 };

typedef struct {
    int top, left, rows, columns; /* the part of the plate that the tile covers */
    double *now, *next;           /* temperatures, halo included */
} Tile;

/* Rows and columns count from 0, so the halo lies at -1 and just past the last. */
#define AT(tile, field, row, column) (tile).field[((row) + 1) * ((tile).columns + 2) + (column) + 1]
#define EACH_CELL(tile, row, column)            \
    for (int row = 0; row < (tile).rows; row++) \
        for (int column = 0; column < (tile).columns; column++)

/* The tile at `place` in a grid of `shape`. A disc off the centre starts hot; the rim stays cold. */
static Tile new_tile(const int place[2], const int shape[2]) {
    Tile tile = {.top = SIDE * place[0] / shape[0], .left = SIDE * place[1] / shape[1]};
    tile.rows = SIDE * (place[0] + 1) / shape[0] - tile.top;
    tile.columns = SIDE * (place[1] + 1) / shape[1] - tile.left;
    tile.now = calloc((tile.rows + 2) * (tile.columns + 2), sizeof(double));
    tile.next = calloc((tile.rows + 2) * (tile.columns + 2), sizeof(double));
    EACH_CELL(tile, i, j) {
        int y = tile.top + i - SIDE * 2 / 5, x = tile.left + j - SIDE * 3 / 5;
        AT(tile, now, i, j) = x * x + y * y < SIDE * SIDE / 16 ? 100 : 0;
    }
    return tile;
}

static Tile stepped(Tile tile) {
    EACH_CELL(tile, i, j) {
        double above_and_below = AT(tile, now, i - 1, j) + AT(tile, now, i + 1, j);
        double beside = AT(tile, now, i, j - 1) + AT(tile, now, i, j + 1);
        AT(tile, next, i, j) = (AT(tile, now, i, j) + above_and_below + beside) / 5;
    }
    return (Tile){tile.top, tile.left, tile.rows, tile.columns, tile.next, tile.now};
}

/* Sends one edge `direction` (1 or -1) along `axis`, and fills the halo on the opposite side. */
static void shift(double *edge, double *halo, MPI_Datatype line, int axis, int direction, MPI_Comm grid) {
    int from, to;
    MPI_Cart_shift(grid, axis, direction, &from, &to);
    MPI_Sendrecv(edge, 1, line, to, 0, halo, 1, line, from, 0, grid, MPI_STATUS_IGNORE);
}

static Tile solve(Tile tile, MPI_Comm grid) {
    MPI_Datatype row, column;
    MPI_Type_contiguous(tile.columns, MPI_DOUBLE, &row);
    MPI_Type_vector(tile.rows, 1, tile.columns + 2, MPI_DOUBLE, &column);
    MPI_Type_commit(&row);
    MPI_Type_commit(&column);
    for (int step = 0; step < STEPS; step++) {
        shift(&AT(tile, now, tile.rows - 1, 0), &AT(tile, now, -1, 0), row, 0, 1, grid);
        shift(&AT(tile, now, 0, 0), &AT(tile, now, tile.rows, 0), row, 0, -1, grid);
        shift(&AT(tile, now, 0, tile.columns - 1), &AT(tile, now, 0, -1), column, 1, 1, grid);
        shift(&AT(tile, now, 0, 0), &AT(tile, now, 0, tile.columns), column, 1, -1, grid);
        tile = stepped(tile);
    }
    MPI_Type_free(&row);
    MPI_Type_free(&column);
    return tile;
}

/* Both runs do the same sums in the same order, so they must agree to the last bit. */
static int cells_unlike_serial(Tile tile) {
    Tile plate = new_tile((int[]){0, 0}, (int[]){1, 1});
    for (int step = 0; step < STEPS; step++) plate = stepped(plate);
    int unlike = 0;
    EACH_CELL(tile, i, j) unlike += AT(tile, now, i, j) != AT(plate, now, tile.top + i, tile.left + j);
    free(plate.now);
    free(plate.next);
    return unlike;
}

int main(int argc, char **argv) {
    int rank, size, shape[2] = {0, 0}, place[2];
    MPI_Comm grid;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, shape);
    if (shape[0] > SIDE) shape[0] = SIDE; /* every tile needs a row; any ranks left over sit out */
    if (shape[1] > SIDE) shape[1] = SIDE;
    MPI_Cart_create(MPI_COMM_WORLD, 2, shape, (int[]){0, 0}, 1, &grid);
    if (grid == MPI_COMM_NULL) return MPI_Finalize();
    MPI_Comm_rank(grid, &rank);
    MPI_Cart_coords(grid, rank, 2, place);

    Tile tile = solve(new_tile(place, shape), grid);
    int unlike = cells_unlike_serial(tile);
    MPI_Allreduce(MPI_IN_PLACE, &unlike, 1, MPI_INT, MPI_SUM, grid);
    if (rank == 0) {
        printf("heat: %d steps of a %d x %d plate on %d x %d ranks: ", STEPS, SIDE, SIDE, shape[0], shape[1]);
        if (unlike) printf("%d cells differ from the serial result\n", unlike);
        else printf("equal to the serial result\n");
    }

    free(tile.now);
    free(tile.next);
    MPI_Comm_free(&grid);
    MPI_Finalize();
    return unlike != 0;
}
