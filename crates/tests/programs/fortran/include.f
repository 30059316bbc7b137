! mpif.h in fixed form: sentinels, strings, indices, a reduction, and
! routines that MPI 3.0 removed. It uses nothing newer than MPICH 3.
      program include_file
      implicit none
      include 'mpif.h'
      integer ierr, rank, ranks, total, op, length, requests(2), place
      integer sent(4), got(4), status(MPI_STATUS_SIZE), pairs, extent
      integer bound, key, copy, ring, value
      character*(MPI_MAX_OBJECT_NAME) name
      logical found
      external add_twice

      call MPI_INIT(ierr)
      call MPI_COMM_RANK(MPI_COMM_WORLD, rank, ierr)
      call MPI_COMM_SIZE(MPI_COMM_WORLD, ranks, ierr)
      if (ranks .ne. 2) error stop 'it needs two ranks'

      total = rank + 1
      call MPI_OP_CREATE(add_twice, .false., op, ierr)
      call MPI_ALLREDUCE(MPI_IN_PLACE, total, 1, MPI_INTEGER, op,
     &    MPI_COMM_WORLD, ierr)
      if (total .ne. 4) error stop 'reduction in place'
      call MPI_OP_FREE(op, ierr)
      if (op .ne. MPI_OP_NULL) error stop 'freed handle'

      call MPI_TYPE_HVECTOR(2, 1, 8, MPI_INTEGER, pairs, ierr)
      call MPI_TYPE_COMMIT(pairs, ierr)
      call MPI_TYPE_EXTENT(pairs, extent, ierr)
      if (extent .ne. 12) error stop 'extent'
      sent = [1, 2, 3, 4] + rank
      requests(1) = MPI_REQUEST_NULL
      call MPI_IRECV(got, 2, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG,
     &    MPI_COMM_WORLD, requests(2), ierr)
      call MPI_SEND(sent, 1, pairs, 1 - rank, 7, MPI_COMM_WORLD, ierr)
      call MPI_WAITANY(2, requests, place, status, ierr)
      if (place .ne. 2) error stop 'index'
      if (requests(2) .ne. MPI_REQUEST_NULL) error stop 'request'
      if (status(MPI_TAG) .ne. 7) error stop 'tag'
      if (status(MPI_SOURCE) .ne. 1 - rank) error stop 'source'
      if (got(2) .ne. 4 - rank) error stop 'data'

      MPI_STATUS_IGNORE(MPI_TAG) = -7
      call MPI_SENDRECV_REPLACE(got, 1, MPI_INTEGER, rank, 1, rank, 1,
     &    MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
      if (MPI_STATUS_IGNORE(MPI_TAG) .ne. -7) error stop 'ignored'

      call MPI_COMM_SET_NAME(MPI_COMM_WORLD, ' all   ', ierr)
      name = repeat('x', len(name))
      call PMPI_COMM_GET_NAME(MPI_COMM_WORLD, name, length, ierr)
      if (name .ne. ' all' .or. length .ne. 4) error stop 'name'

      call MPI_ATTR_GET(MPI_COMM_WORLD, MPI_TAG_UB, bound, found, ierr)
      if (.not. found .or. bound .ne. huge(0)) error stop 'tag bound'
      call MPI_KEYVAL_CREATE(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0,
     &    ierr)
      call MPI_CART_CREATE(MPI_COMM_WORLD, 1, [2], [.true.], .false.,
     &    ring, ierr)
      call MPI_ATTR_PUT(ring, key, -5, ierr)
      call MPI_COMM_DUP(ring, copy, ierr)
      call MPI_ATTR_GET(copy, key, value, found, ierr)
      if (.not. found .or. value .ne. -5) error stop 'attribute'
      if (MPI_WTICK() .le. 0) error stop 'tick'
      call MPI_FINALIZE(ierr)
      end

      subroutine add_twice(in, inout, length, datatype)
      implicit none
      include 'mpif.h'
      integer length, datatype, in(length), inout(length)
      if (datatype .ne. MPI_INTEGER) error stop 'datatype'
      inout = 2 * in + inout
      end
