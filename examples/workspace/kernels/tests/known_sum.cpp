#include <cstdio>

#include "squares.h"

int main() {
    const auto sum = sum_of_squares(1000);
    if (!sum) {
        std::puts("there is no CUDA device");
        return 77;
    }
    return *sum == 333833500 ? 0 : 1;
}
