! C learns the addresses of the statuses that mean "ignore", from variables of mpi.h.
program ignored
    use iso_c_binding
    implicit none
    interface
        type(c_ptr) function dlsym(library, name) bind(C)
            import
            type(c_ptr), value :: library
            character(kind=c_char) :: name(*)
        end function
    end interface
    call with_mpi
    call with_mpi_f08
contains
    subroutine with_mpi
        use mpi
        integer :: ierror
        call MPI_Init(ierror)
        call expect('MPI_F_STATUS_IGNORE', loc(MPI_STATUS_IGNORE))
        call expect('MPI_F_STATUSES_IGNORE', loc(MPI_STATUSES_IGNORE))
    end subroutine

    subroutine with_mpi_f08
        use mpi_f08
        call expect('MPI_F08_STATUS_IGNORE', loc(MPI_STATUS_IGNORE))
        call expect('MPI_F08_STATUSES_IGNORE', loc(MPI_STATUSES_IGNORE))
        call MPI_Finalize
    end subroutine

    subroutine expect(name, address)
        character(*) :: name
        integer(c_intptr_t) :: address
        integer(c_intptr_t), pointer :: variable
        call c_f_pointer(dlsym(c_null_ptr, name//c_null_char), variable)
        if (variable /= address) error stop name
    end subroutine
end program
