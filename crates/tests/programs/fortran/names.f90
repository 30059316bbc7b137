! Everything that is known by its name or address, for builds that spell external names otherwise.
module extents
    use mpi_f08
    implicit none
contains
    subroutine four_bytes(datatype, extent, extra_state, ierror)
        type(MPI_Datatype) :: datatype
        integer(MPI_ADDRESS_KIND) :: extent, extra_state
        integer :: ierror
        extent = extra_state
        ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
    end subroutine
end module

program names
    use, intrinsic :: iso_c_binding
    use extents
    implicit none
    integer :: rank, total, key, bytes
    integer(MPI_ADDRESS_KIND) :: value
    logical :: found
    character(4096) :: path
    type(MPI_Comm) :: copy, graph
    type(MPI_File) :: file
    type(c_ptr) :: detached

    call MPI_Init()
    call PMPI_Comm_rank(MPI_COMM_WORLD, rank)
    total = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    if (total /= 3) error stop 'in place'
    MPI_STATUS_IGNORE%MPI_TAG = -7
    call MPI_Sendrecv_replace(total, 1, MPI_INTEGER, 0, 1, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    if (MPI_STATUS_IGNORE%MPI_TAG /= -7) error stop 'ignored status'

    call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 1, [0], MPI_UNWEIGHTED, 1, [0], MPI_UNWEIGHTED, &
        MPI_INFO_NULL, .false., graph)
    call MPI_Dist_graph_neighbors_count(graph, total, key, found)
    if (found) error stop 'unweighted'

    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
    call MPI_Bsend(rank, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Recv(total, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call MPI_Buffer_detach(detached, bytes)
    if (.not. c_associated(detached, c_loc(MPI_BUFFER_AUTOMATIC))) error stop 'automatic buffer'

    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
    call MPI_Comm_set_attr(graph, key, 42_MPI_ADDRESS_KIND)
    call MPI_Comm_dup(graph, copy)
    call MPI_Comm_get_attr(copy, key, value, found)
    if (.not. found .or. value /= 42 .or. copy == graph) error stop 'attribute'

    call MPI_Register_datarep('plain', MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, four_bytes, 4_MPI_ADDRESS_KIND)
    call get_command_argument(0, path)
    call MPI_File_open(MPI_COMM_WORLD, trim(path)//'.data', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
        MPI_INFO_NULL, file)
    call MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL)
    call MPI_File_set_view(file, 4_MPI_OFFSET_KIND * rank, MPI_INTEGER, MPI_INTEGER, 'plain', MPI_INFO_NULL)
    call MPI_File_write_at(file, 0_MPI_OFFSET_KIND, 77, 1, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, total, 1, MPI_INTEGER, MPI_STATUS_IGNORE)
    if (total /= 77) error stop 'no conversion'
    call MPI_File_close(file)
    call MPI_Finalize()
end program
