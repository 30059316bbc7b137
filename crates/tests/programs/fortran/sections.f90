! Array sections of mpi_f08: of components, with counts that do not fit, and when what arrives is written back.
program sections
    use, intrinsic :: iso_fortran_env, only: int8
    use mpi_f08
    implicit none
    type point
        integer :: x, y
    end type
    type(MPI_Comm), parameter :: self = MPI_COMM_SELF
    type(MPI_Datatype), parameter :: ints = MPI_INTEGER
    integer(MPI_ADDRESS_KIND), parameter :: zero = 0
    type(point), asynchronous :: p(4)
    integer, asynchronous :: a(2, 4), b(2, 4)
    integer :: rank, peer, i, ierror
    type(MPI_Request) :: requests(2)
    type(MPI_Comm) :: comm

    call MPI_Init()
    call MPI_Comm_dup(MPI_COMM_WORLD, comm)
    call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
    call MPI_Comm_rank(comm, rank)
    peer = 1 - rank
    a = reshape([(i, i = 1, 8)], [2, 4])
    call components()
    call polymorphic(a)
    call parts_of_elements()
    call completions()
    call one_sided()
    call split_collective()
    call messages_fit()
    call collectives_fit()
    call MPI_Finalize()
contains
    subroutine components()
        complex, asynchronous :: z(2)
        character(3), asynchronous :: words(2)
        integer(MPI_ADDRESS_KIND) :: section, element

        p = [(point(i, 0), i = 1, 4)]
        call MPI_Recv_init(p%y, 4, ints, 0, 0, self, requests(1))
        call MPI_Start(requests(1))
        call PMPI_Issend(p(4:1:-1)%x, 4, ints, 0, 0, self, requests(2))
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
        call MPI_Request_free(requests(1))
        if (any(p%x /= [1, 2, 3, 4]) .or. any(p%y /= [4, 3, 2, 1])) error stop 'components'

        z = 0
        words = ['abc', 'def']
        call MPI_Irecv(z%im, 2, MPI_REAL, 0, 0, self, requests(1))
        call MPI_Irecv(words(:)(2:3), 4, MPI_CHARACTER, 0, 0, self, requests(2))
        call MPI_Send([1.0, 2.0], 2, MPI_REAL, 0, 0, self)
        call MPI_Send('WXYZ', 4, MPI_CHARACTER, 0, 0, self)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
        if (any(nint(aimag(z)) /= [1, 2]) .or. any(nint(real(z)) /= 0)) error stop 'imaginary parts'
        if (any(words /= ['aWX', 'dYZ'])) error stop 'substrings'

        call MPI_Get_address(p%y, section)
        call MPI_Get_address(p(1)%y, element)
        if (section /= element) error stop 'address'
        call MPI_Sizeof(z, i)
        if (i /= 8) error stop 'size'
    end subroutine

    subroutine polymorphic(anything)
        class(*) :: anything(:, :)
        call MPI_Sendrecv(anything, 8, ints, 0, 0, b, 8, ints, 0, 0, self, MPI_STATUS_IGNORE)
        if (any(b /= a)) error stop 'polymorphic'
        call MPI_Isend(anything, 8, ints, rank, 0, comm, requests(1), ierror)
        call refused('polymorphic')
    end subroutine

    ! The message ends inside an element, whose rest the program changes meanwhile.
    subroutine parts_of_elements()
        p = point(0, 0)
        call MPI_Irecv(p(::2), 3, ints, 0, 0, self, requests(1))
        call MPI_Send([1, 2, 3], 3, ints, 0, 0, self)
        p(3)%y = 9
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
        if (any(p%x /= [1, 0, 3, 0]) .or. any(p%y /= [2, 0, 9, 0])) error stop 'part of an element'
    end subroutine

    ! Each call writes back the request that it reports. The second stays persistent, and the first stays active.
    subroutine completions()
        integer(int8), asynchronous :: last(3)
        integer :: way, found, places(2)
        logical :: flag

        call MPI_Irecv(last(::2), 2, MPI_INTEGER1, 0, 1, self, requests(1))
        call MPI_Recv_init(b(1, :), 4, ints, 0, 0, self, requests(2))
        do way = 1, 9
            b = 0
            call MPI_Start(requests(2))
            call MPI_Send(a(2, :), 4, ints, 0, 0, self)
            flag = .false.
            do while (.not. flag)
                found = 0
                select case (way)
                case (1); call MPI_Waitany(2, requests, found, MPI_STATUS_IGNORE)
                case (2); call MPI_Testany(2, requests, found, flag, MPI_STATUS_IGNORE)
                case (3); call MPI_Waitsome(2, requests, found, places, MPI_STATUSES_IGNORE)
                case (4); call MPI_Testsome(2, requests, found, places, MPI_STATUSES_IGNORE)
                case (5); call MPI_Test(requests(2), flag, MPI_STATUS_IGNORE)
                case (6); call MPI_Testall(1, requests(2:), flag, MPI_STATUSES_IGNORE)
                case (7); call MPI_Request_get_status(requests(2), flag, MPI_STATUS_IGNORE)
                case (8); call MPI_Request_get_status_any(2, requests, found, flag, MPI_STATUS_IGNORE)
                case (9); call MPI_Request_get_status_some(2, requests, found, places, MPI_STATUSES_IGNORE)
                end select
                flag = flag .or. found > 0
            end do
            if (any(b(1, :) /= a(2, :)) .or. any(b(2, :) /= 0)) error stop 'completion'
            call MPI_Wait(requests(2), MPI_STATUS_IGNORE)
        end do
        call MPI_Request_free(requests(2))
        call MPI_Send([5_int8, 6_int8], 2, MPI_INTEGER1, 0, 1, self)
        call MPI_Waitany(2, requests, found, MPI_STATUS_IGNORE)
        if (any(last(::2) /= [5, 6])) error stop 'last completion'
    end subroutine

    subroutine one_sided()
        type(MPI_Win) :: win
        call MPI_Win_create(p%x, zero + 16, 4, MPI_INFO_NULL, comm, win, ierror)
        call refused('a window of components')
        call MPI_Win_create(a, zero + 32, 4, MPI_INFO_NULL, comm, win)
        call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
        call MPI_Win_lock_all(0, win)

        p = point(0, 0)
        call MPI_Rget(p%x, 4, ints, peer, zero, 4, ints, win, requests(1))
        call MPI_Win_flush(peer, win)
        if (any(p%x /= [1, 2, 3, 4])) error stop 'a flush before the wait'
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE)

        call MPI_Rget_accumulate(p%x, 99, ints, p%y, 4, ints, peer, zero + 4, 4, ints, MPI_NO_OP, win, requests(1))
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
        if (any(p%y /= [5, 6, 7, 8])) error stop 'a wait before the flush'

        call MPI_Get(p%x, 5, ints, peer, zero, 5, ints, win, ierror)
        call refused('get')
        call MPI_Win_unlock_all(win)
        call MPI_Win_free(win)
    end subroutine

    subroutine split_collective()
        type(MPI_File) :: file
        character(4096) :: program
        call get_command_argument(0, program)
        i = MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE
        call MPI_File_open(comm, trim(program)//'.data', i, MPI_INFO_NULL, file)
        call MPI_File_write_at(file, 16_MPI_OFFSET_KIND * rank, a(1, :), 4, ints, MPI_STATUS_IGNORE)
        p = point(0, 0)
        call MPI_File_read_at_all_begin(file, 16_MPI_OFFSET_KIND * rank, p%y, 4, ints)
        call MPI_File_read_at_all_end(file, p%y, MPI_STATUS_IGNORE)
        if (any(p%y /= a(1, :))) error stop 'split collective'
        call MPI_File_read(file, b(1, :), 5, ints, MPI_STATUS_IGNORE, ierror)
        call refused('read')
        call MPI_File_close(file)
    end subroutine

    subroutine refused(what)
        character(*) :: what
        if (ierror /= MPI_ERR_BUFFER) error stop 'not refused: '//what
    end subroutine

    subroutine accepted(what)
        character(*) :: what
        if (ierror /= MPI_SUCCESS) error stop 'refused: '//what
    end subroutine

    subroutine messages_fit()
        type(MPI_Datatype) :: backwards
        call MPI_Sendrecv(a, 8, ints, rank, 0, b(1, :), 8, ints, rank, 0, comm, MPI_STATUS_IGNORE, ierror)
        call refused('receive')
        call MPI_Isend(a(1, :), huge(0_MPI_COUNT_KIND), ints, rank, 0, comm, requests(1), ierror)
        call refused('large count')
        call MPI_Type_vector(2, 1, -1, ints, backwards)
        call MPI_Type_commit(backwards)
        call MPI_Send(a(1, :), 1, backwards, rank, 0, comm, ierror)
        call refused('before the start')
        call MPI_Psend_init(a(1, :), 3, 2_MPI_COUNT_KIND, ints, rank, 0, comm, MPI_INFO_NULL, requests(1), ierror)
        call refused('partitions')
        i = 0
        call MPI_Pack(a, 8, ints, b(1, :), 32, i, comm, ierror)
        call refused('pack')
    end subroutine

    ! Each row has four integers. What is not significant on a rank is not checked there.
    subroutine collectives_fit()
        type(MPI_Comm) :: ring
        call MPI_Allgather(a, 3, ints, b(1, :), 3, ints, comm, ierror)
        call refused('allgather')
        call MPI_Alltoall(a(1, :), 2, ints, b(1, :), 2, ints, comm, ierror)
        call accepted('alltoall')
        call MPI_Alltoallv(a, [1, 1], [0, 1], ints, b(1, :), [1, 1], [0, 4], ints, comm, ierror)
        call refused('alltoallv')
        call MPI_Alltoallw(a(1, :), [1, 1], [0, 12], [ints, ints], b, [1, 1], [0, 4], [ints, ints], comm, ierror)
        call accepted('alltoallw')
        call MPI_Alltoallw(a(1, :), [1, 1], [0, 13], [ints, ints], b, [1, 1], [0, 4], [ints, ints], comm, ierror)
        call refused('alltoallw')

        call MPI_Gather(a(1, :), 2, ints, b(1, :), merge(2, 99, rank == 0), ints, 0, comm, ierror)
        call accepted('gather')
        call MPI_Scatterv(a(1, :), [2, 2], [0, 3], ints, b, 2, ints, rank, comm, ierror)
        call refused('scatterv')
        call MPI_Reduce(a, b(1, :), 5, ints, MPI_SUM, rank, comm, ierror)
        call refused('reduce')
        call MPI_Reduce_scatter(a, b(1, :), [4, 3], ints, MPI_SUM, comm, ierror)
        call accepted('reduce_scatter')
        call MPI_Reduce_scatter(MPI_IN_PLACE, b(1, :), [4, 3], ints, MPI_SUM, comm, ierror)
        call refused('reduce_scatter in place')
        call MPI_Reduce_scatter_block(a(1, :), b, 3, ints, MPI_SUM, comm, ierror)
        call refused('reduce_scatter_block')

        call MPI_Cart_create(comm, 2, [2, 1], [.true., .true.], .false., ring)
        call MPI_Neighbor_allgather(a, 1, ints, b(1, :), 1, ints, ring, ierror)
        call accepted('neighbors')
        call MPI_Neighbor_allgather(a, 2, ints, b(1, :), 2, ints, ring, ierror)
        call refused('neighbors')
    end subroutine
end program
