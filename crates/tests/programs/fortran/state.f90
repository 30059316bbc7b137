! What the library keeps for a program: the state of generalized requests, and the values of attributes.
module procedures
    use, intrinsic :: iso_c_binding
    use mpi_f08
    implicit none
    type, bind(C) :: heap_figures
        integer(c_size_t) :: before(7), in_use, after(2)
    end type
    interface
        type(heap_figures) function mallinfo2() bind(C)
            import
        end function
        subroutine c_create_keyval(copy, delete, key, state) bind(C, name='MPI_Comm_create_keyval')
            import
            integer(c_intptr_t), value :: copy, delete, state
            integer(c_int) :: key
        end subroutine
        subroutine c_delete_attr(comm, key) bind(C, name='MPI_Comm_delete_attr')
            import
            integer(c_intptr_t), value :: comm
            integer(c_int), value :: key
        end subroutine
    end interface
contains
    subroutine query(state, status, ierror)
        integer(MPI_ADDRESS_KIND) :: state
        type(MPI_Status) :: status
        integer :: ierror
        status%MPI_TAG = int(state)
        ierror = MPI_SUCCESS
    end subroutine

    subroutine release(state, ierror)
        integer(MPI_ADDRESS_KIND) :: state
        integer :: ierror
        ierror = merge(MPI_SUCCESS, MPI_ERR_OTHER, state > 0)
    end subroutine

    subroutine cancel(state, complete, ierror)
        integer(MPI_ADDRESS_KIND) :: state
        logical :: complete
        integer :: ierror
        if (.not. complete) state = state + 100
        ierror = MPI_SUCCESS
    end subroutine
end module

program state
    use procedures
    implicit none
    type(heap_figures) :: first, last
    integer :: turn

    call MPI_Init()
    call generalized()
    do turn = 1, 3000
        if (turn == 1000) first = mallinfo2()
        call attributes(int(turn, MPI_ADDRESS_KIND))
    end do
    last = mallinfo2()
    if (last%in_use > first%in_use + 16000) error stop 'attributes leak'
    call MPI_Finalize()
contains
    subroutine generalized()
        type(MPI_Request) :: requests(6)
        type(MPI_Status) :: statuses(6)
        integer(MPI_ADDRESS_KIND), volatile :: variable
        integer :: i

        do i = 1, 3
            call MPI_Grequest_start(query, release, cancel, int(i, MPI_ADDRESS_KIND), requests(i))
        end do
        call MPI_Grequest_start(query, release, cancel, 4_MPI_ADDRESS_KIND, requests(4))
        do i = 5, 6
            variable = i
            call MPI_Grequest_start(query, release, cancel, variable, requests(i))
        end do
        ! These change their states: a constant, a variable that has been used again, and one that has not.
        do i = 4, 6
            call MPI_Cancel(requests(i))
            if (variable /= merge(106, 6, i == 6)) error stop 'the variable that was passed'
        end do
        do i = 1, 6
            call MPI_Grequest_complete(requests(i))
        end do
        call MPI_Waitall(6, requests, statuses)
        if (any(statuses%MPI_TAG /= [1, 2, 3, 104, 105, 106])) error stop 'extra_state'
    end subroutine

    ! C's MPI_COMM_DUP_FN, which is 1, gives the duplicate the address of the same value.
    subroutine attributes(value)
        integer(MPI_ADDRESS_KIND) :: value, got
        type(MPI_Comm) :: copy
        integer :: keys(2), i
        logical :: found

        call c_create_keyval(1_c_intptr_t, 0_c_intptr_t, keys(1), 0_c_intptr_t)
        call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, keys(2), value)
        do i = 1, 2
            call MPI_Comm_set_attr(MPI_COMM_SELF, keys(i), -value)
            call MPI_Comm_set_attr(MPI_COMM_SELF, keys(i), value)
            call MPI_Comm_dup(MPI_COMM_SELF, copy)
            call c_delete_attr(int(MPI_COMM_SELF%MPI_VAL, c_intptr_t), keys(i))
            call MPI_Comm_get_attr(copy, keys(i), got, found)
            if (.not. found .or. got /= value) error stop 'a duplicate outlives the first attribute'
            call MPI_Comm_free_keyval(keys(i))
            call MPI_Comm_free(copy)
        end do
    end subroutine
end program
