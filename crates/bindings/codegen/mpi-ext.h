/* The header in which programs look for fault tolerance and the support of GPUs. The functions are in mpi.h. */
#ifndef MPI_EXT_H_INCLUDED
#define MPI_EXT_H_INCLUDED

#include <mpi.h>

/* ULFM is there, as programs for Open MPI ask. The attribute MPIX_FT says whether this job survives a death. */
#define OMPI_HAVE_MPI_EXT_FTMPI        1
#define OMPI_HAVE_MPIX_COMM_GET_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ACK_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ISHRINK    1

/* Open MPI's other names for the error classes. */
#define MPI_ERR_PROC_FAILED         MPIX_ERR_PROC_FAILED
#define MPI_ERR_PROC_FAILED_PENDING MPIX_ERR_PROC_FAILED_PENDING
#define MPI_ERR_REVOKED             MPIX_ERR_REVOKED

/* What the library is built for. MPIX_Query_cuda_support() says whether this host has a driver too. */
#define MPIX_CUDA_AWARE_SUPPORT 1
#define MPIX_ROCM_AWARE_SUPPORT 0

#endif /* MPI_EXT_H_INCLUDED */
