! As calls.c. -DMODULE=mpi or -DMODULE=mpi_f08 uses that module in place of mpif.h.
program calls
#ifdef MODULE
    use MODULE
    implicit none
#else
    implicit none
    include 'mpif.h'
#endif
    character(16) :: name, argument
    double precision, allocatable :: out(:), in(:)
    double precision :: start, own(1), seconds(1) = 0
    integer :: rank, ranks, count, next, previous, i, error, repeats = 1
    logical :: reduces

    call get_command_argument(1, name)
    call get_command_argument(2, argument)
    read (argument, *) count
    reduces = name == 'allreduce'
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    allocate (out(0:count), in(0:count))
    next = modulo(rank + 1, ranks)
    previous = modulo(rank - 1, ranks)
    do while (seconds(1) < 0.02)
        repeats = 2 * repeats
        out = repeats
        call MPI_Barrier(MPI_COMM_WORLD, error)
        start = MPI_Wtime()
        do i = 1, repeats
            if (reduces) then
                call MPI_Allreduce(out(1:), in(1:), count, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
            else
                call MPI_Sendrecv(out(1:), count, MPI_DOUBLE_PRECISION, next, 0, in(1:), count, MPI_DOUBLE_PRECISION, &
                                  previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
            end if
        end do
        own = MPI_Wtime() - start
        if (in(count) /= repeats * merge(ranks, 1, reduces)) call MPI_Abort(MPI_COMM_WORLD, 2, error)
        call MPI_Allreduce(own, seconds, 1, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD, error)
    end do
    if (rank == 0) print '(f12.4)', seconds * 1d6 / repeats
    call MPI_Finalize(error)
end program
