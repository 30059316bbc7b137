/* Jacobi's iteration on a periodic 3-D grid, of which each rank has a cube. A step exchanges the six faces,
 * sweeps the cube with the 7-point stencil, and sums the field, which the stencil conserves. */
#define BUFFER_BYTES (2 * MIB)
#include "../harness.h"
#include <math.h>

static MPI_Comm grid;
static MPI_Datatype faces[3];
static int neighbors[3][2];
static long strides[3];
static double mass;

static void make_grid(long n) {
    int dims[3] = {0}, whole[] = {n + 2, n + 2, n + 2};
    MPI_Dims_create(size, 3, dims);
    MPI_Cart_create(WORLD, 3, dims, (int[]){1, 1, 1}, 0, &grid);
    for (int axis = 2; axis >= 0; axis--) {
        int part[] = {n, n, n}, start[] = {1, 1, 1};
        part[axis] = 1, start[axis] = 0;
        MPI_Type_create_subarray(3, whole, part, start, MPI_ORDER_C, MPI_DOUBLE, &faces[axis]);
        MPI_Type_commit(&faces[axis]);
        MPI_Cart_shift(grid, axis, 1, &neighbors[axis][0], &neighbors[axis][1]);
        strides[axis] = axis == 2 ? 1 : strides[axis + 1] * (n + 2);
    }
    for (long i = 0; i < strides[0] * (n + 2); i++) in[i] = 1 + rank + i % 7;
    mass = 0;
}

static void exchange_faces(long n) {
    MPI_Request requests[12];
    for (int side = 0; side < 6; side++) {
        int axis = side / 2, is_upper = side % 2, peer = neighbors[axis][is_upper];
        double *ghost = in + (is_upper ? n + 1 : 0) * strides[axis],
               *edge = in + (is_upper ? n : 1) * strides[axis];
        MPI_Irecv(ghost, 1, faces[axis], peer, side ^ 1, grid, &requests[side]);
        MPI_Isend(edge, 1, faces[axis], peer, side, grid, &requests[6 + side]);
    }
    MPI_Waitall(12, requests, MPI_STATUSES_IGNORE);
}

static void iterate(long n) {
    double sum = 0, *old = in, *new = out;
    long plane = strides[0], row = strides[1];
    exchange_faces(n);
    for (long x = 1; x <= n; x++)
        for (long y = 1; y <= n; y++)
            for (long first = x * plane + y * row + 1, i = first; i < first + n; i++) {
                double around =
                    old[i - 1] + old[i + 1] + old[i - row] + old[i + row] + old[i - plane] + old[i + plane];
                sum += new[i] = old[i] / 4 + around / 8;
            }
    in = new, out = old;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, grid);
    expect(mass == 0 || fabs(sum / mass - 1) < 1e-10);
    mass = sum;
}

static const struct Case CASES[] = {
    {"stencil-16", 2, iterate, 16, 1, make_grid},
    {"stencil-32", 2, iterate, 32, 1, make_grid},
};

int main(int argc, char **argv) { return run(CASES, LENGTH(CASES), argc, argv); }
