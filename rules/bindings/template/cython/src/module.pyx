# distutils: language = c++
from libcpp.vector cimport vector

cdef extern from "saxpy.h":
    const char* run_saxpy "saxpy"(int n, float a, const float* x, float* y)


def saxpy(float a, vector[float] x, vector[float] y):
    if x.size() != y.size():
        raise ValueError("x and y differ in length")
    cdef const char* problem = NULL
    if not x.empty():
        problem = run_saxpy(x.size(), a, x.data(), y.data())
    if problem:
        raise RuntimeError(problem.decode())
    return y
