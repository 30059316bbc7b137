/* FFTW's distributed transform of a plane wave and back, in which the transposes are the traffic. */
#define BUFFER_BYTES (32 * MIB)
#include "../harness.h"
#include <complex.h>
#include <fftw3-mpi.h>
#include <math.h>

enum { WAVES = 3 }; /* along the last dimension */

static fftw_plan forward, backward;
static fftw_complex *field, *spectrum;
static double points;

/* FFTW_ESTIMATE gives every MPI the same plan. */
static void plan(int dimensions, long n) {
    ptrdiff_t shape[] = {n, n, n}, rows, first;
    fftw_mpi_init();
    long local = fftw_mpi_local_size(dimensions, shape, WORLD, &rows, &first);
    expect(local * sizeof *field <= BUFFER_BYTES);
    field = (void *)out, spectrum = (void *)in, points = pow(n, dimensions);
    forward = fftw_mpi_plan_dft(dimensions, shape, field, spectrum, WORLD, FFTW_FORWARD, FFTW_ESTIMATE);
    backward = fftw_mpi_plan_dft(dimensions, shape, spectrum, spectrum, WORLD, FFTW_BACKWARD, FFTW_ESTIMATE);
    for (long i = 0; i < local; i++) field[i] = i < n ? cexp(2 * M_PI * I * WAVES * i / n) : field[i - n];
}

static void square(long n) { plan(2, n); }

static void cube(long n) { plan(3, n); }

static void there_and_back(long n) {
    fftw_execute(forward);
    if (rank == 0) expect(cabs(spectrum[WAVES] / points - 1) < 1e-9);
    fftw_execute(backward);
    expect(cabs(spectrum[n - 1] / points - field[n - 1]) < 1e-9);
}

static const struct Case CASES[] = {
    {"fftw-square-128", 2, there_and_back, 128, 1, square},
    {"fftw-cube-64", 2, there_and_back, 64, 1, cube},
    {"fftw-cube-128", 2, there_and_back, 128, 1, cube},
};

int main(int argc, char **argv) { return run(CASES, LENGTH(CASES), argc, argv); }
