#include <hip/hip_runtime.h>

#include "../saxpy.h"

__global__ void saxpy_kernel(int n, float a, const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

const char* saxpy(int n, float a, const float* x, float* y) {
    int devices = 0;
    if (hipGetDeviceCount(&devices) != hipSuccess || devices == 0)
        return "no HIP device is available; `mcpy run --no-accel` uses the CPU";

    const size_t bytes = n * sizeof(float);
    float* on_device = nullptr;  // x, then y
    hipError_t status = hipMalloc(&on_device, 2 * bytes);
    if (!status) status = hipMemcpy(on_device, x, bytes, hipMemcpyHostToDevice);
    if (!status) status = hipMemcpy(on_device + n, y, bytes, hipMemcpyHostToDevice);
    if (!status) {
        saxpy_kernel<<<(n + 255) / 256, 256>>>(n, a, on_device, on_device + n);
        status = hipGetLastError();
    }
    if (!status) status = hipMemcpy(y, on_device + n, bytes, hipMemcpyDeviceToHost);
    (void)hipFree(on_device);
    return status ? hipGetErrorString(status) : nullptr;
}
