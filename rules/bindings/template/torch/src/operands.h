#pragma once

#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>

using torch::stable::Tensor;

// The checked operands of saxpy and its result, each laid out as a plain array.
struct Operands {
    Tensor x, y, result;
};

inline Operands operands(const Tensor& x, const Tensor& y) {
    constexpr auto float32 = torch::headeronly::ScalarType::Float;
    STD_TORCH_CHECK(x.scalar_type() == float32 && y.scalar_type() == float32, "x and y must be float32");
    STD_TORCH_CHECK(x.sizes().equals(y.sizes()), "x and y differ in shape");
    STD_TORCH_CHECK(x.device() == y.device(), "x and y are on different devices");
    return {torch::stable::contiguous(x), torch::stable::contiguous(y), torch::stable::new_empty(x, x.sizes())};
}
