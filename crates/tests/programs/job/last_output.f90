! As last_output.c, with Fortran's units.
program last_output
    use mpi_f08
    implicit none
    integer, pointer, volatile :: nowhere => null()
    integer :: rank, value
    character(8) :: way

    call get_command_argument(1, way)
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    open (10, file='log'//achar(iachar('0') + rank))
    write (10, '(a)') 'logged'
    write (*, '(a, i0)') 'line', rank
    write (*, '(a, i0)', advance='no') 'unfinished', rank
    call MPI_Barrier(MPI_COMM_WORLD)
    if (rank == 0 .and. way == 'crash') nowhere = 1
    if (rank == 0 .and. way == 'abort') call MPI_Abort(MPI_COMM_WORLD, 3)
    if (rank == 2 .and. way /= 'deadlock') call sleep(60)
    call MPI_Recv(value, 1, MPI_INTEGER, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
end program
