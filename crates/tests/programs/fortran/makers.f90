! What a maker's module mpi_f08 has programs import: routines, sentinels, callbacks, operators and the types' tables.
module procedures
    use, intrinsic :: iso_c_binding
    use mpi_f08
    implicit none
contains
    subroutine add(invec, inoutvec, len, datatype)
        type(c_ptr), value :: invec, inoutvec
        integer :: len
        type(MPI_Datatype) :: datatype
        integer, pointer :: from(:), to(:)
        if (datatype /= MPI_INTEGER) error stop 'datatype'
        call c_f_pointer(invec, from, [len])
        call c_f_pointer(inoutvec, to, [len])
        to = to + from
    end subroutine
end module

program makers
    use procedures
    implicit none
    integer :: rank, ranks, next, before

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call PMPI_Comm_size(MPI_COMM_WORLD, ranks)
    next = modulo(rank + 1, ranks)
    before = modulo(rank - 1, ranks)
    call messages()
    call collectives()
    call attributes()
    call types()
    call memory()
    if (rank == 0) print '(a, i0)', 'right on ', ranks
    call MPI_Finalize()
contains
    subroutine messages()
        integer, asynchronous :: grid(2, 3), got(3)
        integer :: received, place
        integer(MPI_ADDRESS_KIND) :: address(1)
        type(MPI_Request) :: requests(2)
        type(MPI_Status) :: status
        type(MPI_Datatype) :: absolute
        grid = reshape([rank, 0, 10, 0, 20, 0], [2, 3])
        requests(1) = MPI_REQUEST_NULL
        call MPI_Irecv(got, 3, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2))
        call MPI_Send(grid(1, :), 3, MPI_INTEGER, next, 5, MPI_COMM_WORLD)
        call MPI_Wait(requests(2), status)
        call MPI_Get_count(status, MPI_INTEGER, received)
        if (any(got /= [before, 10, 20]) .or. received /= 3) error stop 'section'
        if (status%MPI_SOURCE /= before .or. status%MPI_TAG /= 5) error stop 'status'
        if (.not. requests(2) == MPI_REQUEST_NULL) error stop 'null request'
        call MPI_Waitany(2, requests, place, MPI_STATUS_IGNORE)
        if (place /= MPI_UNDEFINED) error stop 'no request'

        call MPI_Get_address(got, address(1))
        call MPI_Type_create_struct(1, [3], address, [MPI_INTEGER], absolute)
        call MPI_Type_commit(absolute)
        call MPI_Irecv(MPI_BOTTOM, 1, absolute, 0, 0, MPI_COMM_SELF, requests(1))
        call MPI_Isend(grid, 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(2))
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
        if (any(got /= [rank, 0, 10])) error stop 'bottom'
        call MPI_Type_free(absolute)
        if (absolute /= MPI_DATATYPE_NULL) error stop 'null datatype'
    end subroutine

    subroutine collectives()
        type(MPI_Op) :: op
        type(MPI_Comm) :: ring
        integer :: total, sources, destinations
        logical :: weighted
        call MPI_Op_create(add, .true., op)
        total = rank + 1
        call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, op, MPI_COMM_WORLD)
        if (total /= ranks * (ranks + 1) / 2) error stop 'in place'
        call MPI_Op_free(op)
        call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [before], MPI_UNWEIGHTED, 1, [next], MPI_UNWEIGHTED, &
                                            MPI_INFO_NULL, .false., ring)
        call MPI_Dist_graph_neighbors_count(ring, sources, destinations, weighted)
        if (sources /= 1 .or. weighted) error stop 'unweighted'
        call MPI_Comm_free(ring)
    end subroutine

    subroutine attributes()
        integer :: key, len
        integer(MPI_ADDRESS_KIND) :: value
        logical :: found
        type(MPI_Comm) :: copy
        character(MPI_MAX_OBJECT_NAME) :: name
        call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found)
        if (.not. found .or. value < 32767 .or. value > huge(0)) error stop 'tag bound'
        call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
        call MPI_Comm_set_attr(MPI_COMM_SELF, key, 2_MPI_ADDRESS_KIND**40)
        call MPI_Comm_dup(MPI_COMM_SELF, copy)
        call MPI_Comm_get_attr(copy, key, value, found)
        if (.not. found .or. value /= 2_MPI_ADDRESS_KIND**40) error stop 'attribute'
        call MPI_Comm_free(copy)
        call MPI_Comm_get_name(MPI_COMM_SELF, name, len)
        if (name /= 'MPI_COMM_SELF') error stop 'name'
    end subroutine

    subroutine types()
        class(*), allocatable :: anything
        complex(8) :: values(2, 2)
        integer :: bytes, ierror
        values = 0
        call MPI_Sizeof(values, bytes, ierror)
        if (bytes /= 16 .or. ierror /= MPI_SUCCESS) error stop 'sizeof'
        allocate (anything, source=MPI_COMM_SELF)
        if (storage_size(anything) /= 32) error stop 'size of a handle'
        call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
        call MPI_Send(bytes, 1, MPI_INTEGER, ranks, 0, MPI_COMM_WORLD, ierror)
        call MPI_Error_class(ierror, bytes)
        if (bytes /= MPI_ERR_RANK) error stop 'error class'
    end subroutine

    subroutine memory()
        type(c_ptr) :: base
        type(MPI_Win) :: win
        integer, pointer :: cell
        integer, asynchronous :: own
        call MPI_Win_allocate(64_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win)
        call c_f_pointer(base, cell)
        own = rank
        call MPI_Win_fence(MPI_MODE_NOPRECEDE, win)
        call MPI_Put(own, 1, MPI_INTEGER, next, 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, win)
        call MPI_Win_fence(MPI_MODE_NOSUCCEED, win)
        if (cell /= before) error stop 'window'
        call MPI_Win_free(win)
    end subroutine
end program
