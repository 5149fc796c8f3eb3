#include "../saxpy.h"

extern "C" void saxpy_in_mojo(int n, float a, const float* x, float* y);

const char* saxpy(int n, float a, const float* x, float* y) {
    saxpy_in_mojo(n, a, x, y);
    return nullptr;
}
