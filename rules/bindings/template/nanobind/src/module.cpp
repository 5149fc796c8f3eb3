#include <nanobind/nanobind.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>
#include <vector>

#include "saxpy.h"

// mcpy defines MCPY_MODULE as the last part of the module's name.
NB_MODULE(MCPY_MODULE, module) {
    module.def("saxpy", [](float a, const std::vector<float>& x, std::vector<float> y) {
        if (x.size() != y.size()) throw std::invalid_argument("x and y differ in length");
        if (x.empty()) return y;
        if (const char* problem = saxpy(x.size(), a, x.data(), y.data())) throw std::runtime_error(problem);
        return y;
    });
}
