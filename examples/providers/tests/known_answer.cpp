#include <cmath>
#include <cstdio>

#include "dot.h"

int main() {
    const float x[] = {1, 2, 3}, y[] = {4, 5, 6};
    const float result = dot(3, x, y);
    if (std::isnan(result)) {
        std::printf("no %s device is available\n", dot_backend());
        return 77;
    }
    return result == 32 ? 0 : 1;
}
