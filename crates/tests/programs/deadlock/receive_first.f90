! Both ranks receive, and neither sends.
program receive_first
    use mpi_f08
    implicit none
    integer :: rank, value
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Recv(value, 1, MPI_INTEGER, 1 - rank, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Finalize()
end program
