#include "squares.h"

std::optional<unsigned long long> sum_of_squares(unsigned n) {
    unsigned long long sum = 0;
    for (unsigned long long i = 1; i <= n; ++i) sum += i * i;
    return sum;
}
