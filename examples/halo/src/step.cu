#include <mpi.h>

#include "step.h"

__global__ void step_kernel(const long* before, long* after) {
    int i = threadIdx.x + 1;
    after[i] = before[i - 1] + before[i + 1];
}

bool step(std::vector<long>& cells) {
    int rank, devices;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (cudaGetDeviceCount(&devices) || cudaSetDevice(rank % devices)) return false;

    const size_t count = cells.size(), bytes = count * sizeof(long);
    long* on_device;  // Before, then after.
    if (cudaMalloc(&on_device, 2 * bytes)) return false;
    cudaMemcpy(on_device, cells.data(), bytes, cudaMemcpyHostToDevice);
    step_kernel<<<1, count - 2>>>(on_device, on_device + count);
    bool failed = cudaGetLastError() || cudaMemcpy(cells.data(), on_device + count, bytes, cudaMemcpyDeviceToHost);
    cudaFree(on_device);
    return !failed;
}
