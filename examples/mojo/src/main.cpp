#include <cstdio>

extern "C" void saxpy_on_host(int n, float a, const float* x, float* y);
extern "C" __attribute__((weak)) bool saxpy_on_gpu(int n, float a, const float* x, float* y);

int main() {
    float x[] = {1, 2, 3, 4}, y[] = {10, 20, 30, 40};
    if (!saxpy_on_gpu) {
        saxpy_on_host(4, 2, x, y);
    } else if (!saxpy_on_gpu(4, 2, x, y)) {
        std::fputs("no GPU is available; plain `mcpy run` uses the host\n", stderr);
        return 1;
    }
    std::printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
}
