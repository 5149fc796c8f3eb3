#include <cstdio>

#include "squares.h"

int main() {
    const auto sum = sum_of_squares(10);
    if (!sum) {
        std::fputs("there is no CUDA device; `mcpy run --no-accel` uses the CPU\n", stderr);
        return 1;
    }
    std::printf("%llu\n", *sum);
}
