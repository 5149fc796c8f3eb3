// devices [BACKEND]: uses that backend, or the first that has a device.
#include <cstdio>
#include <string>
#include <vector>

#include "saxpy.h"

int main(int argc, char** argv) {
    const std::vector<std::pair<std::string, Saxpy*>> backends = {
#ifdef WITH_CUDA
        {"cuda", saxpy_cuda},
#endif
#ifdef WITH_HIP
        {"hip", saxpy_hip},
#endif
#ifdef WITH_ASCEND
        {"ascend", saxpy_ascend},
#endif
#ifdef WITH_VULKAN
        {"vulkan", saxpy_vulkan},
#endif
#ifdef WITH_OPENCL
        {"opencl", saxpy_opencl},
#endif
#ifdef WITH_SYCL
        {"sycl", saxpy_sycl},
#endif
#ifdef WITH_OPENMP
        {"openmp", saxpy_openmp},
#endif
    };
    for (const auto& [name, saxpy] : backends) {
        if (argc > 1 && name != argv[1]) continue;
        float x[] = {1, 2, 3, 4}, y[] = {10, 20, 30, 40};
        if (const char* problem = saxpy(4, 2, x, y)) {
            std::fprintf(stderr, "%s: %s\n", name.c_str(), problem);
            continue;
        }
        std::printf("%s: %g %g %g %g\n", name.c_str(), y[0], y[1], y[2], y[3]);
        return 0;
    }
    std::fputs("no backend in this build has a device\n", stderr);
    return 1;
}
