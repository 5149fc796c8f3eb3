#include <cmath>
#include <cstdio>

#include "dot.h"

int main() {
    const float x[] = {1, 2, 3}, y[] = {4, 5, 6};
    const float result = dot(3, x, y);
    if (std::isnan(result)) {
        std::fprintf(stderr, "providers: no %s device is available\n", dot_backend());
        return 1;
    }
    std::printf("%g on %s\n", result, dot_backend());
}
