#include "squares.h"

__global__ void add_squares(unsigned n, unsigned long long* sum) {
    unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= n) atomicAdd(sum, i * i);
}

std::optional<unsigned long long> sum_of_squares(unsigned n) {
    unsigned long long *on_device = nullptr, sum = 0;
    cudaError_t status = cudaMalloc(&on_device, sizeof sum);
    if (!status) status = cudaMemset(on_device, 0, sizeof sum);
    if (!status) {
        add_squares<<<n / 256 + 1, 256>>>(n, on_device);
        status = cudaGetLastError();
    }
    if (!status) status = cudaMemcpy(&sum, on_device, sizeof sum, cudaMemcpyDeviceToHost);
    cudaFree(on_device);
    return status ? std::nullopt : std::optional(sum);
}
