#include <omp.h>

#include "../saxpy.h"

const char* saxpy_openmp(int n, float a, const float* x, float* y) {
    if (omp_get_num_devices() == 0) return "no OpenMP device is available";

    int on_host = 1;
#pragma omp target map(to : x[:n]) map(tofrom : y[:n], on_host)
    {
        on_host = omp_is_initial_device();
#pragma omp parallel for
        for (int i = 0; i < n; ++i) y[i] += a * x[i];
    }
    return on_host ? "the region was not offloaded" : nullptr;
}
