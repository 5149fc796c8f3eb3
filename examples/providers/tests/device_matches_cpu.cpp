#include <cstdio>
#include <vector>

#include "../dot-cpu/include/dot_cpu.h"
#include "dot.h"

int main() {
    for (int n : {0, 1, 255, 256, 257, 10000}) {
        // Small integers, so that the sum is exact in any order.
        std::vector<float> x(n), y(n);
        for (int i = 0; i < n; ++i) x[i] = i % 7, y[i] = i % 5 - 2;
        const float device = dot(n, x.data(), y.data()), cpu = dot_on_cpu(n, x.data(), y.data());
        if (device != cpu) {
            std::printf("for %d values, %s gives %g and the CPU %g\n", n, dot_backend(), device, cpu);
            return 1;
        }
    }
}
