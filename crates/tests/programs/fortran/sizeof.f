! MPI_SIZEOF with mpif.h, for each way in which an argument is passed.
      program sizes
      implicit none
      include 'mpif.h'
      integer n, ierr
      integer(2) seven(2, 1, 1, 1, 1, 1, 2)
      complex(8), allocatable :: z(:, :)
      real x(6)
      call MPI_INIT(ierr)
      call MPI_SIZEOF(1d0, n, ierr)
      if (n .ne. 8 .or. ierr .ne. MPI_SUCCESS) stop 1
      call PMPI_SIZEOF(seven, n, ierr)
      if (n .ne. 2) stop 2
      allocate (z(3, 3))
      call MPI_SIZEOF(z(1, :), n, ierr)
      if (n .ne. 16) stop 3
      call assumed_size(x)
      call MPI_FINALIZE(ierr)
      contains
      subroutine assumed_size(y)
      real y(2, *)
      call MPI_SIZEOF(y, n, ierr)
      if (n .ne. 4) stop 4
      end subroutine
      end
