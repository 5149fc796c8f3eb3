#include <algorithm>
#include <cmath>

__global__ void dot_kernel(int n, const float* x, const float* y, float* sum) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(sum, x[i] * y[i]);
}

const char* dot_backend() { return "cuda"; }

float dot(int n, const float* x, const float* y) {
    float* shared;  // x, y, then the sum
    if (cudaMallocManaged(&shared, (2 * n + 1) * sizeof(float))) return NAN;
    float* sum = std::copy_n(y, n, std::copy_n(x, n, shared));
    *sum = 0;
    dot_kernel<<<n / 256 + 1, 256>>>(n, shared, shared + n, sum);
    float result = cudaGetLastError() || cudaDeviceSynchronize() ? NAN : *sum;
    cudaFree(shared);
    return result;
}
