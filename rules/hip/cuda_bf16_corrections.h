// This follows chipStar's <cuda_bf16.h>, which has no operators. A sum would be a float, and so too precise.
#pragma once
#ifdef __HIP__

MCPY_PREFERRED bool __hne(__nv_bfloat16 a, __nv_bfloat16 b) { return __hlt(a, b) || __hgt(a, b); }

#define MCPY_ROUNDED(sign)                                                                                    \
    __host__ __device__ inline __nv_bfloat16 operator sign(const __nv_bfloat16& a, const __nv_bfloat16& b) {  \
        return float(a) sign float(b);                                                                        \
    }
MCPY_ROUNDED(+)
MCPY_ROUNDED(-)
MCPY_ROUNDED(*)
MCPY_ROUNDED(/)
__host__ __device__ inline __nv_bfloat16 operator-(const __nv_bfloat16& a) { return -float(a); }

#endif
