#include "../saxpy.h"

__global__ void saxpy_kernel(int n, float a, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

const char* saxpy_cuda(int n, float a, const float* x, float* y) {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0)
        return "no CUDA device is available";

    const size_t bytes = n * sizeof(float);
    float* on_device = nullptr;  // x, then y
    cudaError_t status = cudaMalloc(&on_device, 2 * bytes);
    if (!status) status = cudaMemcpy(on_device, x, bytes, cudaMemcpyHostToDevice);
    if (!status) status = cudaMemcpy(on_device + n, y, bytes, cudaMemcpyHostToDevice);
    if (!status) {
        saxpy_kernel<<<(n + 255) / 256, 256>>>(n, a, on_device, on_device + n);
        status = cudaGetLastError();
    }
    if (!status) status = cudaMemcpy(y, on_device + n, bytes, cudaMemcpyDeviceToHost);
    cudaFree(on_device);
    return status ? cudaGetErrorString(status) : nullptr;
}
