! Each rank passes one row of its grid to the next, and rank 0 prints a checksum of what arrived.
!
!     mpifort ring.f90 -o ring && mpiexec -n 4 ./ring
program ring
    use mpi_f08
    implicit none
    integer, asynchronous :: grid(3, 5)
    integer :: rank, ranks, total
    type(MPI_Request) :: requests(2)

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    grid = rank

    ! A row is not contiguous in Fortran, which mpi_f08 allows even in nonblocking calls.
    call MPI_Irecv(grid(1, :), 5, MPI_INTEGER, modulo(rank - 1, ranks), 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(grid(3, :), 5, MPI_INTEGER, modulo(rank + 1, ranks), 0, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)

    call MPI_Reduce(sum(grid(1, :) * rank), total, 1, MPI_INTEGER, MPI_SUM, 0, MPI_COMM_WORLD)
    if (rank == 0) print '(a, i0)', 'total: ', total
    call MPI_Finalize()
end program
