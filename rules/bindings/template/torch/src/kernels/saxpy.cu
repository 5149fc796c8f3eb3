#include "saxpy.h"

__global__ void saxpy_kernel(int64_t n, float a, const float* x, const float* y, float* result) {
    int64_t i = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) result[i] = a * x[i] + y[i];
}

const char* launch_saxpy(int64_t n, float a, const float* x, const float* y, float* result, void* stream) {
    if (n == 0) return nullptr;
    saxpy_kernel<<<(n + 255) / 256, 256, 0, static_cast<cudaStream_t>(stream)>>>(n, a, x, y, result);
    cudaError_t status = cudaGetLastError();
    return status ? cudaGetErrorString(status) : nullptr;
}
