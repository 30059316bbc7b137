/* A datatype leaves out the padding of its structure, on both sides alike.
 * Report: a buffer is not of its datatype [buffer-type]
 * Report: `particles` has padding at byte 4, where the datatype has MPI_DOUBLE
 */
#include "../twin.h"

struct particle {
    int id;
    double mass;
} particles[3];

int main(void) {
    start();
    MPI_Aint *places = AINTS(0, WRONG ? sizeof(int) : offsetof(struct particle, mass));
    MPI_Datatype type = committed(
        GET(MPI_Datatype, MPI_Type_create_struct, 2, INTS(1, 1), places, TYPES(MPI_INT, MPI_DOUBLE)));
    MPI_Bcast(particles, 3, type, 0, WORLD); /* here */
    MPI_Type_free(&type);
    return MPI_Finalize();
}
