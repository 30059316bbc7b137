! Array sections with gaps are right however their operation ends: freed, cancelled, or by a call from C.
module c_calls
    use, intrinsic :: iso_c_binding
    implicit none
    ! In Tutti's C library a handle has the value that it has in Fortran.
    interface
        subroutine c_start(request) bind(C, name='MPI_Start')
            import
            integer(c_intptr_t) :: request
        end subroutine
        subroutine c_wait(request, status) bind(C, name='MPI_Wait')
            import
            integer(c_intptr_t) :: request
            type(c_ptr), value :: status
        end subroutine
        subroutine c_pready(partition, request) bind(C, name='MPI_Pready')
            import
            integer(c_int), value :: partition
            integer(c_intptr_t), value :: request
        end subroutine
        subroutine c_parrived(request, partition, flag) bind(C, name='MPI_Parrived')
            import
            integer(c_intptr_t), value :: request
            integer(c_int), value :: partition
            integer(c_int) :: flag
        end subroutine
        subroutine c_win_fence(assertion, win) bind(C, name='MPI_Win_fence')
            import
            integer(c_int), value :: assertion
            integer(c_intptr_t), value :: win
        end subroutine
    end interface
end module

program endings
    use c_calls
    use mpi_f08
    implicit none
    type(MPI_Comm), parameter :: world = MPI_COMM_WORLD
    type(MPI_Datatype), parameter :: ints = MPI_INTEGER
    integer(MPI_ADDRESS_KIND), parameter :: zero = 0
    integer, asynchronous :: a(2, 6), b(2, 6)
    integer, allocatable, asynchronous :: long(:, :)
    integer :: rank, peer, i
    type(MPI_Request) :: request, other
    integer(c_intptr_t) :: in_c

    call MPI_Init()
    call MPI_Comm_rank(world, rank)
    peer = 1 - rank
    call freed(5)
    call freed(50000)
    call cancelled()
    call message_from_c()
    call collectives_from_c()
    call partitions_from_c()
    call epoch_from_c()
    call derived_types()
    call MPI_Finalize()
    if (any(long /= -1)) error stop 'a freed receive wrote again'
contains
    subroutine reset()
        a = reshape([(100 * rank + i, i = 1, 12)], [2, 6])
        b = 0
    end subroutine

    subroutine expect(row, what)
        integer :: row(6)
        character(*) :: what
        if (any(b(1, :) /= row) .or. any(b(2, :) /= 0)) error stop what
    end subroutine

    function first_row(owner)
        integer :: owner, first_row(6)
        first_row = 100 * owner + [1, 3, 5, 7, 9, 11]
    end function

    ! The empty message follows a send that is complete, so the freed receive is too when that has arrived.
    subroutine freed(length)
        integer :: length
        if (allocated(long)) deallocate (long)
        allocate (long(2, length), source=0)
        if (rank == 0) then
            call MPI_Irecv(long(2, :), length, ints, 1, 0, world, request)
            call MPI_Request_free(request)
            call MPI_Barrier(world)
            call MPI_Recv(b, 0, ints, 1, 1, world, MPI_STATUS_IGNORE)
            if (any(long(1, :) /= 0) .or. any(long(2, :) /= 7)) error stop 'freed'
        else
            long = 7
            call MPI_Barrier(world)
            call MPI_Ssend(long, length, ints, 0, 0, world)
            call MPI_Send(b, 0, ints, 0, 1, world)
        end if
        long = -1
    end subroutine

    subroutine cancelled()
        type(MPI_Status) :: status
        logical :: is_cancelled
        call reset()
        call MPI_Irecv(b(1, :), 6, ints, peer, 9, world, request)
        call MPI_Cancel(request)
        call MPI_Wait(request, status)
        call MPI_Test_cancelled(status, is_cancelled)
        if (.not. is_cancelled .or. any(b /= 0)) error stop 'cancelled'
    end subroutine

    subroutine message_from_c()
        type(MPI_Status) :: status
        call MPI_Send_init(a(1, :), 6, ints, peer, 0, world, other)
        call reset()
        call MPI_Irecv(b(1, :), 6, ints, peer, 0, world, request)
        in_c = other%MPI_VAL
        call c_start(in_c)
        call c_wait(in_c, c_null_ptr)
        in_c = request%MPI_VAL
        call c_wait(in_c, c_null_ptr)
        call expect(first_row(peer), 'a message')
        call MPI_Request_free(other)

        b = 0
        call MPI_Irecv(b(1, 6:1:-1), 6, ints, peer, 0, world, request)
        call MPI_Send([1, 2], 2, ints, peer, 0, world)
        call MPI_Wait(request, status)
        call MPI_Get_count(status, ints, i)
        if (i /= 2) error stop 'the count of a short message'
        call expect([0, 0, 0, 0, 2, 1], 'a short message')
    end subroutine

    subroutine collectives_from_c()
        logical :: is_done
        call reset()
        call MPI_Iallgather(a(1, :), 3, ints, b(1, :), 3, ints, world, request)
        in_c = request%MPI_VAL
        call c_wait(in_c, c_null_ptr)
        call expect([1, 3, 5, 101, 103, 105], 'a nonblocking collective')

        a = 0
        call MPI_Allreduce_init(a(1, :), b(1, :), 6, ints, MPI_SUM, world, MPI_INFO_NULL, request)
        call reset()
        in_c = request%MPI_VAL
        call c_start(in_c)
        is_done = .false.
        do while (.not. is_done)
            call MPI_Request_get_status(request, is_done, MPI_STATUS_IGNORE)
        end do
        call expect(first_row(0) + first_row(1), 'a persistent collective')
        call c_wait(in_c, c_null_ptr)
        call MPI_Request_free(request)
    end subroutine

    subroutine partitions_from_c()
        integer(c_int) :: has_arrived
        a = 0
        b = 0
        call MPI_Psend_init(a(1, :), 2, 3_MPI_COUNT_KIND, ints, peer, 0, world, MPI_INFO_NULL, other)
        call MPI_Precv_init(b(1, :), 1, 6_MPI_COUNT_KIND, ints, peer, 0, world, MPI_INFO_NULL, request)
        call MPI_Start(other)
        call MPI_Start(request)
        a(1, :3) = [1, 2, 3]
        call c_pready(0, int(other%MPI_VAL, c_intptr_t))
        a(1, 4:) = [4, 5, 6]
        call c_pready(1, int(other%MPI_VAL, c_intptr_t))
        has_arrived = 0
        do while (has_arrived == 0)
            call c_parrived(int(request%MPI_VAL, c_intptr_t), 0, has_arrived)
        end do
        call expect([1, 2, 3, 4, 5, 6], 'partitions')
        call MPI_Wait(other, MPI_STATUS_IGNORE)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        call MPI_Request_free(other)
        call MPI_Request_free(request)
    end subroutine

    subroutine epoch_from_c()
        type(MPI_Win) :: win
        integer, asynchronous :: window(6)
        call reset()
        window = [0, 0, 200, 0, 8, 9]
        call MPI_Win_create(window, zero + 24, 4, MPI_INFO_NULL, world, win)
        call MPI_Win_fence(0, win)
        call MPI_Get_accumulate(a(1, :), 2, MPI_2INTEGER, b(1, :), 2, MPI_2INTEGER, peer, zero, 2, MPI_2INTEGER, &
            MPI_MAXLOC, win)
        call MPI_Fetch_and_op(a(1, :), b(1, 5:), ints, peer, zero + 5, MPI_SUM, win)
        call c_win_fence(0, int(win%MPI_VAL, c_intptr_t))
        call expect([0, 0, 200, 0, 9, 0], 'an epoch')
        if (any(window /= [100 * peer + 1, 100 * peer + 3, 200, 0, 8, 100 * peer + 10])) error stop 'the target'
        call MPI_Win_free(win)
    end subroutine

    ! The datatype is freed at once, and each of its blocks lies across gaps.
    subroutine derived_types()
        type(MPI_Datatype) :: blocks
        call reset()
        call MPI_Type_indexed(2, [2, 3], [4, 0], ints, blocks)
        call MPI_Type_commit(blocks)
        call MPI_Irecv(b(1, :), 1, blocks, peer, 0, world, request)
        call MPI_Type_free(blocks)
        call MPI_Send([1, 2, 3, 4, 5], 5, ints, peer, 0, world)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        call expect([3, 4, 5, 0, 1, 2], 'a derived type')
    end subroutine
end program
