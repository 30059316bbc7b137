/* Buffers that look odd and are right, and then one that is wrong.
 * Report: a buffer is too small
 */
#include <complex.h>

#include "../twin.h"

static void share(void *buffer, int count, MPI_Datatype type) {
    MPI_Bcast(buffer, count, type, 0, WORLD); /* here */
}

/* A datatype of addresses joins two variables, even if they are neighbours. */
static void two_variables(void) {
    double first = 1, second = 2;
    MPI_Aint *places = AINTS(0, (char *)&second - (char *)&first);
    MPI_Datatype type =
        committed(GET(MPI_Datatype, MPI_Type_create_hindexed, 2, INTS(1, 1), places, MPI_DOUBLE));
    share(&first, 1, type);
    MPI_Type_free(&type);
}

/* They may all have one place on the stack. */
static void scopes(int count) {
    {
        int small[16] = {0};
        share(small, 16, MPI_INT);
    }
    {
        double large[64] = {0};
        share(large, 64, MPI_DOUBLE);
    }
    float variable[count];
    memset(variable, 0, sizeof variable);
    share(variable, count, MPI_FLOAT);
}

/* A nameless array has the place of a variable that is declared later. */
static void temporary(void) {
    if (size > 0) {
        if (size > 1) share((int[64]){0}, 64, MPI_INT);
        double later[8] = {0};
        share(later, 8, MPI_DOUBLE);
    }
}

/* The linker may drop it, and then has it cover the whole program. */
double unused[1 << 20];

_Alignas(double) char bytes[64];
double complex numbers[2];
union {
    int integer;
    double real;
} either;
struct {
    int x, y, z;
} points[2];
struct {
    double value;
    int index;
} pairs[2];
struct {
    int count, values[];
} flexible = {3, {1, 2, 3}};
enum { RED } colour;
void *pointer;
short last;

int main(void) {
    start();
    share(bytes, 8, MPI_DOUBLE);
    share(numbers, 4, MPI_DOUBLE);
    share(numbers, 2, MPI_C_DOUBLE_COMPLEX);
    share(&either, 1, MPI_DOUBLE);
    share(&points[0].y, 5, MPI_INT);
    share(pairs, 2, MPI_DOUBLE_INT);
    share(pairs, sizeof pairs, MPI_BYTE);
    share(&flexible, 4, MPI_INT);
    share(&colour, 1, MPI_INT);
    share(&pointer, 1, MPI_AINT);
    two_variables();
    temporary();
    MPI_Allreduce(L"nameless", INTS(0, 0), 2, MPI_INT, MPI_SUM, WORLD);
    scopes(100 * size);
    MPI_Send(&last, 100, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD);
    share(&last, WRONG ? 3 : 2, MPI_BYTE);
    return MPI_Finalize();
}
