! The datatypes describe the real kinds that the compiler's flags have chosen. A macro picks the interface.
program kinds
#if defined(F08)
    use mpi_f08
#elif defined(MODULE)
    use mpi
#endif
    implicit none
#if !defined(F08) && !defined(MODULE)
    include 'mpif.h'
#endif
    real :: r(3), r_pairs(2, 2)
    double precision :: d(3), d_pairs(2, 2)
    real(4) :: f(3)
    complex :: c(2)
    complex(kind(d)) :: z(2)
    complex(4) :: w(2)
    integer :: rank, ierror
    double precision :: time

    call MPI_Init(ierror)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
    time = MPI_Wtick()
    if (time <= 0 .or. time > 1e-3) error stop 'tick'

    ! Each sum needs the last bit of its kind, and the last element is not to be touched.
    r = 1 + epsilon(r)
    call MPI_Allreduce(MPI_IN_PLACE, r, 2, MPI_REAL, MPI_SUM, MPI_COMM_WORLD, ierror)
    if (any(r /= [2, 2, 1] * (1 + epsilon(r)))) error stop 'real'
    d = 1 + epsilon(d)
    call MPI_Allreduce(MPI_IN_PLACE, d, 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, ierror)
    if (any(d /= [2, 2, 1] * (1 + epsilon(d)))) error stop 'double precision'
    f = 1 + epsilon(f)
    call MPI_Allreduce(MPI_IN_PLACE, f, 2, MPI_REAL4, MPI_SUM, MPI_COMM_WORLD, ierror)
    if (any(f /= [2, 2, 1] * (1 + epsilon(f)))) error stop 'real(4)'

    c = (1, 2)
    call MPI_Allreduce(MPI_IN_PLACE, c, 1, MPI_COMPLEX, MPI_PROD, MPI_COMM_WORLD, ierror)
    z = (1, 2)
    call MPI_Allreduce(MPI_IN_PLACE, z, 1, MPI_DOUBLE_COMPLEX, MPI_PROD, MPI_COMM_WORLD, ierror)
    w = (1, 2)
    call MPI_Allreduce(MPI_IN_PLACE, w, 1, MPI_COMPLEX8, MPI_PROD, MPI_COMM_WORLD, ierror)
    if (any(c /= [(-3, 4), (1, 2)]) .or. any(z /= c) .or. any(w /= c)) error stop 'complex'

    r_pairs = reshape([rank + 5, rank, 7 - rank, rank], [2, 2])
    d_pairs = r_pairs
    call MPI_Allreduce(MPI_IN_PLACE, r_pairs, 2, MPI_2REAL, MPI_MAXLOC, MPI_COMM_WORLD, ierror)
    if (any([r_pairs] /= [6, 1, 7, 0])) error stop 'pairs of reals'
    call MPI_Allreduce(MPI_IN_PLACE, d_pairs, 2, MPI_2DOUBLE_PRECISION, MPI_MINLOC, MPI_COMM_WORLD, ierror)
    if (any([d_pairs] /= [5, 0, 6, 1])) error stop 'pairs in double precision'
    call MPI_Finalize(ierror)
end program
