! The module mpi: buffers of any type, keywords, C_PTR, info strings, an error handler, and attributes seen from C.
module handlers
    implicit none
    integer :: heard(2) = 0
contains
    subroutine note(comm, code)
        integer :: comm, code
        heard = [comm, code]
    end subroutine
end module

program module_mpi
    use, intrinsic :: iso_c_binding
    use mpi
    use handlers
    implicit none
    interface
        integer(c_int) function c_get_attr(comm, key, address, found) bind(C, name='MPI_Comm_get_attr')
            import
            integer(c_intptr_t), value :: comm
            integer(c_int), value :: key
            type(c_ptr) :: address
            integer(c_int) :: found
        end function
    end interface
    integer :: ierr, rank, info, room, handler, key, bytes, placed, whole, got(2), status(MPI_STATUS_SIZE)
    integer(MPI_ADDRESS_KIND) :: address
    integer(MPI_ADDRESS_KIND), pointer :: seen
    real(8), pointer :: memory(:)
    character(4) :: short
    type(c_ptr) :: base
    type(MPI_Status) :: typed
    logical :: found

    call MPI_Init(ierr)
    call MPI_Comm_rank(rank=rank, comm=MPI_COMM_WORLD, ierror=ierr)

    call MPI_Alloc_mem(16_MPI_ADDRESS_KIND, MPI_INFO_NULL, base, ierr)
    call c_f_pointer(base, memory, [2])
    memory = rank + 0.5d0
    call MPI_Sizeof(memory, bytes, ierr)
    call MPI_Bcast(memory, 2 * bytes, MPI_BYTE, 1, MPI_COMM_WORLD, ierr)
    if (any(abs(memory - 1.5d0) > 0)) error stop 'broadcast'
    call MPI_Free_mem(memory, ierr)

    whole = rank
    call MPI_Get_address(whole, address, ierr)
    call MPI_Type_create_struct(1, [1], [address], [MPI_INTEGER], placed, ierr)
    call MPI_Type_commit(placed, ierr)
    call MPI_F_sync_reg(whole)
    call MPI_Sendrecv(MPI_BOTTOM, 1, placed, 1 - rank, 3, got, 2, MPI_INTEGER, 1 - rank, 3, MPI_COMM_WORLD, status, ierr)
    call MPI_Status_f2f08(status, typed, ierr)
    if (got(1) /= 1 - rank .or. typed%MPI_TAG /= 3) error stop 'from MPI_BOTTOM'

    got = [10, 20] + rank
    call MPI_Alltoallw(MPI_IN_PLACE, [0], [0], [0], got, [1, 1], [0, 4], [MPI_INTEGER, MPI_INTEGER], MPI_COMM_WORLD, ierr)
    if (any(got /= [10, 11] + 10 * rank)) error stop 'arrays of handles'

    call MPI_Info_create(info, ierr)
    call MPI_Info_set(info, '  key ', ' a value  ', ierr)
    room = len(short)
    call MPI_Info_get_string(info, 'key', room, short, found, ierr)
    if (.not. found .or. short /= 'a va' .or. room /= 7) error stop 'info'
    call MPI_Info_get_string(info, 'other', room, short, found, ierr)
    if (found .or. short /= 'a va' .or. room /= 7) error stop 'missing key'

    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND, ierr)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_MPI_ADDRESS_KIND**40, ierr)
    ierr = c_get_attr(int(MPI_COMM_WORLD, c_intptr_t), key, base, whole)
    call c_f_pointer(base, seen)
    if (seen /= 2_MPI_ADDRESS_KIND**40) error stop 'attribute in C'

    call MPI_Comm_create_errhandler(note, handler, ierr)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, ierr)
    call MPI_Send(short, 4, MPI_CHARACTER, 99, 0, MPI_COMM_WORLD, ierr)
    if (ierr /= MPI_ERR_RANK .or. any(heard /= [MPI_COMM_WORLD, MPI_ERR_RANK])) error stop 'error handler'
    call MPI_Finalize(ierr)
end program
