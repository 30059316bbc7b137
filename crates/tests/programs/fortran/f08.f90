! The module mpi_f08: array sections in each kind of operation, large counts, callbacks and handles.
module callbacks
    use, intrinsic :: iso_c_binding
    use mpi_f08
    implicit none
contains
    subroutine add(invec, inoutvec, len, datatype)
        type(c_ptr), value :: invec, inoutvec
        integer(MPI_COUNT_KIND) :: len
        type(MPI_Datatype) :: datatype
        integer, pointer :: from(:), to(:)
        if (datatype /= MPI_INTEGER) error stop 'datatype'
        call c_f_pointer(invec, from, [len])
        call c_f_pointer(inoutvec, to, [len])
        to = to + from
    end subroutine

    subroutine query(extra_state, status, ierror)
        integer(MPI_ADDRESS_KIND) :: extra_state
        type(MPI_Status) :: status
        integer :: ierror
        call MPI_Status_set_elements(status, MPI_BYTE, extra_state, ierror)
    end subroutine

    subroutine release(extra_state, ierror)
        integer(MPI_ADDRESS_KIND) :: extra_state
        integer :: ierror
        ierror = merge(MPI_SUCCESS, MPI_ERR_OTHER, extra_state == 2_MPI_ADDRESS_KIND**33)
    end subroutine

    subroutine cancel(extra_state, complete, ierror)
        integer(MPI_ADDRESS_KIND) :: extra_state
        logical :: complete
        integer :: ierror
        ierror = merge(MPI_ERR_OTHER, MPI_SUCCESS, complete .or. extra_state == 0)
    end subroutine
end module

program f08
    use callbacks
    implicit none
    integer, asynchronous :: a(6, 5), b(6, 5), expected(6, 5), window(3)
    integer :: rank, peer, i, ierror
    type(MPI_Request) :: requests(2)

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    peer = 1 - rank
    call messages()
    call components()
    call collectives()
    call one_sided()
    call generalized()
    call MPI_Finalize()
contains
    function grid(owner)
        integer :: owner, grid(6, 5)
        grid = reshape([(100 * owner + i, i = 1, 30)], [6, 5])
    end function

    subroutine components()
        type point
            integer :: x, y
        end type
        type(point), target :: points(4)
        integer, pointer :: xs(:)
        points = [(point(i, -i), i = 1, 4)]
        xs => points%x
        call pass_on(xs)
    end subroutine

    subroutine pass_on(values)
        integer, pointer :: values(:)
        integer :: got(4)
        call MPI_Sendrecv(values, 4, MPI_INTEGER, 0, 0, got, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
        if (any(got /= [1, 2, 3, 4])) error stop 'a pointer to components'
    end subroutine

    subroutine reset()
        a = grid(rank)
        b = -1
        expected = -1
    end subroutine

    subroutine messages()
        type :: particle
            real :: mass
            integer :: id
        end type
        type(particle), target :: particles(3)
        integer, pointer :: ids(:)
        type(MPI_Datatype) :: alternate
        class(*), allocatable :: anything

        ! A derived type counts in the section as if it had no gaps, and what it skips stays the program's.
        call reset()
        call MPI_Type_vector(3, 1, 2, MPI_INTEGER, alternate)
        call MPI_Type_commit(alternate)
        call MPI_Irecv(b(2, :), 1, alternate, peer, 0, MPI_COMM_WORLD, requests(1))
        call MPI_Isend(a(6:1:-2, 1), 3_MPI_COUNT_KIND, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(2))
        b(2, 2) = 7
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
        expected(2, :) = [100 * peer + 6, 7, 100 * peer + 4, -1, 100 * peer + 2]
        if (any(b /= expected) .or. any(requests /= MPI_REQUEST_NULL)) error stop 'nonblocking'

        call MPI_Recv_init(b(1:2, 1:5:2), 6, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(1))
        call MPI_Send_init(a(1:5:2, 2:3), 6, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(2))
        do i = 1, 3
            a = merge(0, i, i == 2)
            b = -1
            call MPI_Startall(2, requests)
            call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
            if (count(b == a(1, 1)) /= 6 .or. b(2, 5) /= a(1, 1)) error stop 'persistent'
        end do
        call MPI_Request_free(requests(1))
        call MPI_Request_free(requests(2))

        call reset()
        call MPI_Issend(a(3, :), 3, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(1))
        call MPI_Request_free(requests(1))
        particles = particle(0.5, 0)
        ids => particles%id
        call MPI_Recv(ids, 3, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
        if (any(particles%id /= 100 * peer + [3, 9, 15]) .or. any(particles%mass < 0.5)) error stop 'components'

        allocate (anything, source=alternate)
        select type (anything)
        class default
            call MPI_Type_free(alternate)
        end select
    end subroutine

    subroutine collectives()
        type(MPI_Op) :: op
        call reset()
        call MPI_Op_create_c(add, .true., op)
        call MPI_Iallreduce(MPI_IN_PLACE, a(1, :), 5, MPI_INTEGER, op, MPI_COMM_WORLD, requests(1))
        call MPI_Iallgatherv(rank, 1, MPI_INTEGER, b(4, :), [1, 1], [4, 0], MPI_INTEGER, MPI_COMM_WORLD, requests(2))
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
        call PMPI_Wait(requests(2), MPI_STATUS_IGNORE)
        expected(4, [5, 1]) = [0, 1]
        if (any(a(1, :) /= 102 + 12 * [0, 1, 2, 3, 4]) .or. any(b /= expected)) error stop 'collectives'
    end subroutine

    subroutine one_sided()
        type(MPI_Win) :: win
        call reset()
        call MPI_Win_create(window, 12_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
        call MPI_Win_fence(0, win)
        call MPI_Put(a(1, :), 3, MPI_INTEGER, peer, 0_MPI_ADDRESS_KIND, 3, MPI_INTEGER, win)
        call MPI_Win_fence(MPI_MODE_NOSUCCEED, win)
        call MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win)
        call MPI_Get(b(1, :), 3, MPI_INTEGER, peer, 0_MPI_ADDRESS_KIND, 3, MPI_INTEGER, win)
        call MPI_Win_unlock(peer, win)
        expected(1, :3) = a(1, :3)
        if (any(b /= expected)) error stop 'one-sided'
        call MPI_Win_free(win)

        call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
        call MPI_Buffer_attach(a(1, :), 20, ierror)
        if (ierror /= MPI_ERR_BUFFER) error stop 'memory with gaps'
    end subroutine

    subroutine generalized()
        integer(MPI_COUNT_KIND) :: bytes
        type(MPI_Status) :: status
        call MPI_Grequest_start(query, release, cancel, 2_MPI_ADDRESS_KIND**33, requests(1))
        call MPI_Cancel(requests(1))
        call MPI_Grequest_complete(requests(1))
        call MPI_Wait(requests(1), status, ierror)
        call MPI_Get_count(status, MPI_BYTE, bytes)
        if (ierror /= MPI_SUCCESS .or. bytes /= 2_MPI_COUNT_KIND**33) error stop 'generalized request'
    end subroutine
end program
