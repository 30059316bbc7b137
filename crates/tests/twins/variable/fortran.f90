! Reals of double precision are broadcast as integers. A buffer may go on through a common
! block, and past a variable that is equivalent to its start.
! Report: `field` has real(kind=8) at byte 0, where the datatype has MPI_INTEGER8
program twin
    use mpi_f08
    implicit none
    integer :: unset, first, rest(3)
    common /shared/ first, rest
    double precision, save :: field(0:3, -2:2) = 0
    real, save :: row(8) = 0, third
    equivalence (row(3), third)
    double precision, allocatable :: work(:)
    call get_environment_variable("TWIN_IS_WRONG", status=unset)
    allocate(work(6), source=0d0)
    call MPI_Init()
    call MPI_Bcast(first, 4, MPI_INTEGER, 0, MPI_COMM_WORLD)
    call MPI_Bcast(row(3), 6, MPI_REAL, 0, MPI_COMM_WORLD)
    call MPI_Bcast(work, 6, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD)
    call MPI_Bcast(field(1, :), 5, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD)
    call MPI_Bcast(field, 20, merge(MPI_INTEGER8, MPI_DOUBLE_PRECISION, unset == 0), 0, MPI_COMM_WORLD) ! here
    call MPI_Finalize()
end program
