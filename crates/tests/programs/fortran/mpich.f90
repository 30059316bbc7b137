! A program as MPICH's mpif.h would have it: that header's values and common blocks, and other compilers' spellings.
program mpich
    use, intrinsic :: iso_c_binding
    implicit none
    integer, parameter :: world = int(z'44000000'), integer_type = int(z'4c00041b'), sum_op = int(z'58000003')
    integer, parameter :: tag_ub = int(z'64400002'), tag = 4
    integer :: bottom, in_place, status_ignore(5)
    common /mpipriv1/ bottom, in_place, status_ignore
    interface
        subroutine in_capitals(comm, rank, ierr) bind(C, name='MPI_COMM_RANK')
            import
            integer(c_int) :: comm, rank, ierr
        end subroutine
        subroutine with_two_underscores(comm, ranks, ierr) bind(C, name='pmpi_comm_size__')
            import
            integer(c_int) :: comm, ranks, ierr
        end subroutine
    end interface
    integer :: ierr, rank, ranks, total, bound, requests(2), statuses(5, 2)
    logical :: found

    call mpi_init(ierr)
    call in_capitals(world, rank, ierr)
    call with_two_underscores(world, ranks, ierr)
    total = rank + 1
    call mpi_allreduce(in_place, total, 1, integer_type, sum_op, world, ierr)
    if (total /= ranks * (ranks + 1) / 2) error stop 'in place'

    call mpi_isend(ranks, 1, integer_type, rank, 7, world, requests(1), ierr)
    call mpi_irecv(total, 1, integer_type, rank, 7, world, requests(2), ierr)
    call mpi_waitall(2, requests, statuses, ierr)
    if (total /= ranks .or. statuses(tag, 2) /= 7) error stop 'statuses'
    status_ignore = 0
    call mpi_sendrecv_replace(total, 1, integer_type, rank, 7, rank, 7, world, status_ignore, ierr)
    if (any(status_ignore /= 0)) error stop 'ignored status'

    call mpi_attr_get(world, tag_ub, bound, found, ierr)
    if (.not. found .or. bound /= huge(0)) error stop 'tag bound'
    call mpi_finalize(ierr)
end program
