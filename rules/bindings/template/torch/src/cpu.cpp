// The operator's signature, and its code for the CPU.
#include "operands.h"

static Tensor saxpy(double a, const Tensor& x, const Tensor& y) {
    Operands all = operands(x, y);
    const float *xs = all.x.const_data_ptr<float>(), *ys = all.y.const_data_ptr<float>();
    float* results = all.result.mutable_data_ptr<float>();
    for (int64_t i = 0, n = x.numel(); i < n; ++i) results[i] = static_cast<float>(a) * xs[i] + ys[i];
    return all.result;
}

STABLE_TORCH_LIBRARY(sample, library) { library.def("saxpy(float a, Tensor x, Tensor y) -> Tensor"); }

STABLE_TORCH_LIBRARY_IMPL(sample, CPU, library) { library.impl("saxpy", TORCH_BOX(&saxpy)); }
