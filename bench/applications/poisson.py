"""Poisson's equation in PETSc, with so few points for each rank (2,048) that halos and dot products matter.

petsc-cg is 20 iterations of conjugate gradients. petsc-mumps factors the matrix and solves, in Fortran.
"""

import math
import sys

from petsc4py import PETSc
from timing import report

SIDE = math.isqrt(2048 * PETSc.COMM_WORLD.size)

matrix = PETSc.Mat().createAIJ((SIDE**2, SIDE**2), nnz=(5, 5))
for point in range(*matrix.getOwnershipRange()):
    row, column = divmod(point, SIDE)
    matrix[point, point] = 4
    for i, j in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
        if 0 <= i < SIDE and 0 <= j < SIDE:
            matrix[point, i * SIDE + j] = -1
matrix.assemble()
solution, load = matrix.createVecs()
solution.set(1)
matrix.mult(solution, load)


def solve(method: str, preconditioner: str) -> None:
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType(method)
    solver.getPC().setType(preconditioner)
    solver.getPC().setFactorSolverType("mumps")
    solver.setTolerances(max_it=20)
    solver.solve(load, solution)
    solver.destroy()


method, preconditioner, tolerance = {
    "petsc-cg": ("cg", "jacobi", 0.1),
    "petsc-mumps": ("preonly", "lu", 1e-10),
}[sys.argv[1]]
report(lambda: solve(method, preconditioner))
assert (matrix * solution - load).norm() < tolerance * load.norm()
