#include "squares.h"

extern __device__ int square(int x);

__global__ void square_each(int* values) { values[blockIdx.x] = square(values[blockIdx.x]); }

const char* square_all(int* values, int n) {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) return "no CUDA device is available";

    int* on_device = nullptr;
    cudaError_t status = cudaMalloc(&on_device, n * sizeof(int));
    if (!status) status = cudaMemcpy(on_device, values, n * sizeof(int), cudaMemcpyHostToDevice);
    if (!status) {
        square_each<<<n, 1>>>(on_device);
        status = cudaGetLastError();
    }
    if (!status) status = cudaMemcpy(values, on_device, n * sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(on_device);
    return status ? cudaGetErrorString(status) : nullptr;
}
