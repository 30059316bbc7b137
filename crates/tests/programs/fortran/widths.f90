! Built with -fdefault-real-8, but with the modules for the default kinds.
program widths
    use mpi_f08
    implicit none
    real, asynchronous :: r(4)
    double precision :: d
    complex, asynchronous :: c(2)
    real(4) :: narrow(4)
    type(MPI_Request) :: request
    integer :: rank, ierror

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    r = 1; d = 1; c = 1; narrow = 1

    call MPI_Allreduce(MPI_IN_PLACE, r, 4, MPI_REAL, MPI_SUM, MPI_COMM_WORLD, ierror)
    if (ierror /= MPI_ERR_BUFFER) error stop 'real'
    call MPI_Bcast(d, 1, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, ierror)
    if (ierror /= MPI_ERR_BUFFER) error stop 'double precision'
    call MPI_Ibcast(c, 2, MPI_COMPLEX, 0, MPI_COMM_WORLD, request, ierror)
    if (ierror /= MPI_ERR_BUFFER) error stop 'complex'
    call MPI_Isend(r(::2), 2, MPI_REAL, 1 - rank, 0, MPI_COMM_WORLD, request, ierror)
    if (ierror /= MPI_ERR_BUFFER) error stop 'section'

    call MPI_Bcast(c, 4, MPI_REAL8, 0, MPI_COMM_WORLD, ierror)
    if (ierror /= MPI_SUCCESS) error stop 'complex numbers as reals'
    call MPI_Bcast(c(1:2)%re, 2, MPI_REAL8, 0, MPI_COMM_WORLD, ierror)
    if (ierror /= MPI_SUCCESS) error stop 'real parts'
    if (rank == 0) call MPI_Reduce(MPI_IN_PLACE, narrow, 4, MPI_REAL, MPI_SUM, 0, MPI_COMM_WORLD, ierror)
    if (rank == 1) call MPI_Reduce(narrow, r, 4, MPI_REAL, MPI_SUM, 0, MPI_COMM_WORLD, ierror)
    if (ierror /= MPI_SUCCESS) error stop 'a buffer that is ignored'
    call broadcast_as_narrow(r)
    call MPI_Finalize()
contains
    subroutine broadcast_as_narrow(memory)
        real :: memory(*)
        call MPI_Bcast(memory, 8, MPI_REAL, 0, MPI_COMM_WORLD, ierror)
        if (ierror /= MPI_SUCCESS) error stop 'assumed size'
    end subroutine
end program
