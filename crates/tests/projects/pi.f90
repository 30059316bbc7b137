! What examples/pi.c computes, so that one check serves each language.
program pi
    use mpi_f08
    implicit none
    integer, parameter :: strips = 100000
    integer :: rank, ranks, strip
    double precision :: area

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    area = sum([(4 / (1 + ((strip + 0.5d0) / strips)**2), strip = rank, strips - 1, ranks)]) / strips
    call MPI_Allreduce(MPI_IN_PLACE, area, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
    if (rank == 0) print '(a, f10.8, a, i0, a)', 'pi is ', area, ' on ', ranks, ' ranks'
    call MPI_Finalize()
end program
