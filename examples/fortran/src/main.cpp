#include <cstdio>

extern "C" void saxpy(int n, float a, const float* x, float* y);

int main() {
    float x[] = {1, 2, 3, 4}, y[] = {10, 20, 30, 40};
    saxpy(4, 2, x, y);
    std::printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
}
