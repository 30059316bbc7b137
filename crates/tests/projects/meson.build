project('pi', 'c', 'cpp', 'fortran')
executable('pi-c', 'pi.c', dependencies: dependency('mpi', language: 'c'))
executable('pi-cpp', 'pi.cpp', dependencies: dependency('mpi', language: 'cpp'))
executable('pi-f90', 'pi.f90', dependencies: dependency('mpi', language: 'fortran'))
