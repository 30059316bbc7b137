// Pi as the area under 4 / (1 + x * x) from 0 to 1. The ranks take strips in turn, and add up their areas.
//
//	cd examples/go && go generate && go build && mpiexec -n 4 ./pi
package main

//go:generate sh -c "mkdir -p mpiabi && tutti abi --format go > mpiabi/abi.go"

// These declarations stand in for mpi.h. Its handles are small pointers, which Go's runtime rejects.

/*
#cgo pkg-config: tutti
#include <stdint.h>
typedef uintptr_t handle;
int MPI_Init(int *argc, char ***argv);
int MPI_Comm_rank(handle comm, int *rank);
int MPI_Comm_size(handle comm, int *size);
int MPI_Reduce(const void *in, void *out, int count, handle datatype, handle op, int root, handle comm);
int MPI_Finalize(void);
*/
import "C"

import (
	"fmt"
	"runtime"
	"unsafe"

	"pi/mpiabi"
)

const (
	strips = 100000

	world  = C.handle(mpiabi.MPI_COMM_WORLD)
	double = C.handle(mpiabi.MPI_DOUBLE)
	sum    = C.handle(mpiabi.MPI_SUM)
)

func main() {
	// After MPI_Init, every call must come from the same thread.
	runtime.LockOSThread()
	var rank, size C.int
	C.MPI_Init(nil, nil)
	defer C.MPI_Finalize()
	C.MPI_Comm_rank(world, &rank)
	C.MPI_Comm_size(world, &size)

	var area, pi float64
	for strip := rank; strip < strips; strip += size {
		x := (float64(strip) + 0.5) / strips
		area += 4 / (1 + x*x) / strips
	}
	C.MPI_Reduce(unsafe.Pointer(&area), unsafe.Pointer(&pi), 1, double, sum, 0, world)

	if rank == 0 {
		fmt.Printf("pi is %.8f on %d ranks\n", pi, size)
	}
}
