/* Each rank writes and reads 4 MB of a file whose name starts with the first argument, and prints how long that takes.
 * Then even ranks read while odd ones write. With a second argument, a nonblocking write overlaps a sleep.
 * It is plain enough for SMPI.
 * Ranks: custom */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { BYTES = 4000000 };

int main(int argc, char **argv) {
    static char data[BYTES], name[4096];
    int rank;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(name, sizeof name, "%s%d", argv[1], rank);
    MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    double took[4] = {0};
    for (int phase = 0; phase < (argc > 2 ? 4 : 3); phase++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double began = MPI_Wtime();
        if (phase == 3) {
            MPI_Request request;
            MPI_File_iwrite_at(file, 0, data, BYTES, MPI_BYTE, &request);
            usleep(700000);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else if (phase == 0 || (phase == 2 && rank % 2)) {
            MPI_File_write_at(file, 0, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
        } else {
            MPI_File_read_at(file, 0, data, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
        }
        took[phase] = MPI_Wtime() - began;
    }
    printf("%d: %.3f %.3f %.3f %.3f\n", rank, took[0], took[1], took[2], took[3]);
    MPI_File_close(&file);
    return MPI_Finalize();
}
