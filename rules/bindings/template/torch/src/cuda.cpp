// The operator for CUDA. It takes the tensors apart, so that the kernel needs none of torch's headers.
#include <torch/csrc/stable/accelerator.h>

#include "kernels/saxpy.h"
#include "operands.h"

static Tensor saxpy(double a, const Tensor& x, const Tensor& y) {
    Operands all = operands(x, y);
    torch::stable::accelerator::DeviceGuard on_its_device(x.get_device_index());
    void* stream = nullptr;
    TORCH_ERROR_CODE_CHECK(aoti_torch_get_current_cuda_stream(x.get_device_index(), &stream));
    const char* problem = launch_saxpy(x.numel(), a, all.x.const_data_ptr<float>(), all.y.const_data_ptr<float>(),
                                       all.result.mutable_data_ptr<float>(), stream);
    STD_TORCH_CHECK(!problem, problem);
    return all.result;
}

STABLE_TORCH_LIBRARY_IMPL(sample, CUDA, library) { library.impl("saxpy", TORCH_BOX(&saxpy)); }
