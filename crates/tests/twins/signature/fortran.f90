! Integers are received as reals.
! Report: sends 4 MPI_INTEGER to rank 1
! Report: receives 4 MPI_REAL from rank 0
! Findings: 2 errors
program twin
    use mpi_f08
    implicit none
    integer :: rank, unset, data(4) = 0
    type(MPI_Datatype) :: datatype
    call get_environment_variable("TWIN_IS_WRONG", status=unset)
    datatype = merge(MPI_REAL, MPI_INTEGER, unset == 0)
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    if (rank == 0) call MPI_Send(data, 4, MPI_INTEGER, 1, 0, MPI_COMM_WORLD) ! here
    if (rank == 1) call MPI_Recv(data, 4, datatype, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! here
    call MPI_Finalize()
end program
