#pragma once

// y = a * x + y. Each returns null, or what went wrong.
using Saxpy = const char*(int n, float a, const float* x, float* y);
Saxpy saxpy_cuda, saxpy_hip, saxpy_ascend, saxpy_vulkan, saxpy_opencl, saxpy_sycl, saxpy_openmp;
