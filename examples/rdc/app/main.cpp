#include <cstdio>

#include "squares.h"

int main() {
    int values[] = {1, 2, 3, 4};
    if (const char* problem = square_all(values, 4)) {
        std::fprintf(stderr, "rdc: %s\n", problem);
        return 1;
    }
    std::printf("%d %d %d %d\n", values[0], values[1], values[2], values[3]);
}
