// This follows chipStar's <cuda_fp16.h>, whose comparisons differ from CUDA's for a NaN and for pairs.
#pragma once
#ifdef __HIP__

MCPY_PREFERRED bool __hne(__half a, __half b) { return __hlt(a, b) || __hgt(a, b); }

#ifndef __HIP_NO_HALF_OPERATORS__
MCPY_PREFERRED bool operator<=(const __half& a, const __half& b) { return __hle(a, b); }
MCPY_PREFERRED bool operator>=(const __half& a, const __half& b) { return __hge(a, b); }

// A comparison of two pairs is true if it holds for both halves.
#define MCPY_FOR_BOTH(sign)                                                                                   \
    MCPY_PREFERRED bool operator sign(const __half2& a, const __half2& b) {                                   \
        return __low2float(a) sign __low2float(b) && __high2float(a) sign __high2float(b);                    \
    }
MCPY_FOR_BOTH(!=)
MCPY_FOR_BOTH(<=)
MCPY_FOR_BOTH(>=)
#endif

#endif
