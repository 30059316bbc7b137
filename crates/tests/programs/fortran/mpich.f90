! A program as MPICH's mpif.h would have it: that header's values and common blocks, and other compilers' spellings.
program mpich
    use, intrinsic :: iso_c_binding
    implicit none
    integer, parameter :: world = int(z'44000000'), integer_type = int(z'4c00041b'), sum_op = int(z'58000003')
    integer, parameter :: tag_ub = int(z'64400002'), info_null = int(z'1c000000'), tag = 4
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
        ! Two procedures of MPICH's module, as gfortran names them.
        subroutine sizeof_reals(x, bytes, ierr) bind(C, name='__mpi_sizeofs_MOD_mpi_sizeof_r8v')
            import
            real(c_double) :: x(*)
            integer(c_int) :: bytes, ierr
        end subroutine
        integer(c_int) function comms_differ(a, b) bind(C, name='__mpi_constants_MOD_commneq')
            import
            integer(c_int) :: a, b
        end function
        type(c_ptr) function dlsym(library, name) bind(C)
            import
            type(c_ptr), value :: library
            character(kind=c_char) :: name(*)
        end function
    end interface
    integer :: ierr, rank, ranks, total, bound, requests(2), statuses(5, 2), bytes, info
    logical :: found

    call mpi_abi_get_fortran_info(info, ierr)
    if (info /= info_null) error stop 'types are known before they are set'
    call mpi_init(ierr)
    call mpi_abi_get_fortran_info(info, ierr)
    call mpi_info_get_valuelen(info, 'mpi_real2_supported', bytes, found, ierr)
    if (.not. found .or. bytes /= len('false')) error stop 'gfortran has no REAL*2'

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

    call sizeof_reals([1d0], bytes, ierr)
    if (bytes /= 8 .or. comms_differ(world, 0) /= 1 .or. comms_differ(world, world) /= 0) error stop 'module'
    if (c_variable('MPI_F_STATUS_IGNORE') /= loc(status_ignore)) error stop 'what C is told'
    if (c_variable('MPI_F08_STATUS_IGNORE') == 0) error stop 'stand-in'
    call mpi_finalize(ierr)
contains
    integer(c_intptr_t) function c_variable(name)
        character(*) :: name
        integer(c_intptr_t), pointer :: variable
        call c_f_pointer(dlsym(c_null_ptr, name//c_null_char), variable)
        c_variable = variable
    end function
end program
