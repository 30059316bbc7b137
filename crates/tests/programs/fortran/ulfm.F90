! The calls of fault tolerance, in the interface that -DINCLUDE, -DMODULE or -DF08 picks. Rank 1 of 3 dies.
program ulfm
#if defined(F08)
  use mpi_f08
  use mpi_f08_ext
#define HANDLE(kind) type(kind)
#elif defined(MODULE)
  use mpi
  use mpi_ext
#define HANDLE(kind) integer
#endif
  implicit none
#ifdef INCLUDE
  include 'mpif.h'
  include 'mpif-ext.h'
#define HANDLE(kind) integer
#endif
  HANDLE(MPI_Comm) :: first, second
  HANDLE(MPI_Group) :: group
  HANDLE(MPI_Request) :: request
  integer(MPI_ADDRESS_KIND) :: attribute
  integer :: rank, count, error
  integer, volatile :: flag
  logical :: is_so

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, error)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, attribute, is_so, error)
  call check(is_so .and. attribute == 1)
  if (rank == 1) stop

  call MPI_Barrier(MPI_COMM_WORLD, error)
  call check(error == MPIX_ERR_PROC_FAILED)
  flag = 7 - rank
  call MPIX_Comm_agree(MPI_COMM_WORLD, flag, error)
  call check(error == MPIX_ERR_PROC_FAILED .and. flag == 5)
  call MPIX_Comm_get_failed(MPI_COMM_WORLD, group, error)
  call MPI_Group_size(group, count, error)
  call check(count == 1)
  call MPIX_Comm_ack_failed(MPI_COMM_WORLD, 0, count, error)
  call check(count == 0)
  call MPIX_Comm_failure_ack(MPI_COMM_WORLD, error)
  call MPIX_Comm_failure_get_acked(MPI_COMM_WORLD, group, error)
  call MPI_Group_size(group, count, error)
  call check(count == 1)

  call MPIX_Comm_is_revoked(MPI_COMM_WORLD, is_so, error)
  call check(.not. is_so)
  flag = 15 - rank
  call MPIX_Comm_iagree(MPI_COMM_WORLD, flag, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call check(error == MPI_SUCCESS .and. flag == 13)
  if (rank == 2) call MPIX_Comm_revoke(MPI_COMM_WORLD, error)
  call MPI_Probe(rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  call check(error == MPIX_ERR_REVOKED)
  call PMPIX_Comm_is_revoked(MPI_COMM_WORLD, is_so, error)
  call check(is_so)

  call MPIX_Comm_shrink(MPI_COMM_WORLD, first, error)
  call MPIX_Comm_ishrink(first, second, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Allreduce(1, count, 1, MPI_INTEGER, MPI_SUM, second, error)
  if (rank == 2) print '(i0, a)', count, ' survivors'
  call MPI_Finalize(error)

contains

  subroutine check(holds)
    logical, intent(in) :: holds
    if (.not. holds) call MPI_Abort(MPI_COMM_WORLD, 1, error)
  end subroutine
end program
