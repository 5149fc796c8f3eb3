#include <string>
#include <sycl/sycl.hpp>

#include "../saxpy.h"

const char* saxpy_sycl(int n, float a, const float* x, float* y) try {
    sycl::queue queue;
    sycl::buffer<float> xs(x, n), ys(y, n);  // `ys` is copied back when it goes
    queue.submit([&](sycl::handler& handler) {
        sycl::accessor in(xs, handler, sycl::read_only);
        sycl::accessor out(ys, handler, sycl::read_write);
        handler.parallel_for(n, [=](sycl::id<1> i) { out[i] += a * in[i]; });
    });
    queue.wait_and_throw();
    return nullptr;
} catch (const sycl::exception& error) {
    static std::string problem;
    return (problem = error.what()).c_str();
}
