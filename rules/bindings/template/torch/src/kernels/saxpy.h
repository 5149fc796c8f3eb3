#pragma once

#include <cstdint>

// Starts result = a * x + y on a CUDA stream. Returns null, or what went wrong.
const char* launch_saxpy(int64_t n, float a, const float* x, const float* y, float* result, void* stream);
