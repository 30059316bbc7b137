! It must not link: with no interface, MPI_SIZEOF cannot learn the type.
      include 'mpif.h'
      call MPI_SIZEOF(1d0, n, ierr)
      end
