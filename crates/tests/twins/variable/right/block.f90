! This is right, though the value of an expression has the place of a block's variable.
program twin
    use mpi_f08
    implicit none
    call MPI_Init()
    call reduce()
    call MPI_Finalize()
contains
    subroutine reduce()
        integer :: counts(20)
        counts = 0
        block
            double precision :: later(16)
            call MPI_Allreduce(counts + 1, counts, 20, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
            later = 0
            call MPI_Bcast(later, 16, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD)
        end block
    end subroutine
end program
