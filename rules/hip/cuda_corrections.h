// This takes the place of chipStar's <cuda_runtime.h>, and corrects the functions that differ from CUDA's.
#pragma once

// chipStar's header warns of functions that a source may never call.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-W#warnings"
#include_next <cuda_runtime.h>
#pragma clang diagnostic pop

// chipStar defines this for the host too, which would then take the devices' branches.
#ifndef __HIP_DEVICE_COMPILE__
#undef __CUDA_ARCH__
#endif

#ifdef __HIP__

// clang prefers an overload with a condition to chipStar's own, which has the same parameters.
#define MCPY_PREFERRED __attribute__((enable_if(true, ""))) __device__ inline

MCPY_PREFERRED int __clz(int n) { return n ? __builtin_clz(n) : 32; }
MCPY_PREFERRED int __clzll(long long n) { return n ? __builtin_clzll(n) : 64; }
MCPY_PREFERRED unsigned __umul24(unsigned a, unsigned b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
MCPY_PREFERRED int __mul24(int a, int b) {
    return unsigned(int(unsigned(a) << 8) >> 8) * unsigned(int(unsigned(b) << 8) >> 8);
}

// chipStar's atomics compare unsigned numbers as signed ones.
#define MCPY_ATOMIC(name, type, beats)                                                                        \
    MCPY_PREFERRED type name(type* place, type value) {                                                       \
        type old = atomicAdd(place, (type)0), assumed;                                                        \
        do {                                                                                                  \
            assumed = old;                                                                                    \
        } while (value beats old && (old = atomicCAS(place, assumed, value)) != assumed);                     \
        return old;                                                                                           \
    }
#define MCPY_ATOMICS(name, beats)                                                                             \
    MCPY_ATOMIC(name, unsigned, beats) MCPY_ATOMIC(name, unsigned long long, beats)
MCPY_ATOMICS(atomicMin, <)
MCPY_ATOMICS(atomicMax, >)
MCPY_ATOMICS(atomicMin_system, <)
MCPY_ATOMICS(atomicMax_system, >)

// CUDA converts integers as `|` does. chipStar minds their signs, or makes doubles of them.
#define MCPY_EXTREMES(head, First, Second)                                                                    \
    head MCPY_PREFERRED auto min(First a, Second b) -> decltype(a | b) {                                      \
        return decltype(a | b)(a) < decltype(a | b)(b) ? a : b;                                               \
    }                                                                                                         \
    head MCPY_PREFERRED auto max(First a, Second b) -> decltype(a | b) {                                      \
        return decltype(a | b)(a) > decltype(a | b)(b) ? a : b;                                               \
    }
#define MCPY_FOR_ANY_TYPES template <class A, class B>
MCPY_EXTREMES(MCPY_FOR_ANY_TYPES, A, B)
MCPY_EXTREMES(, int, unsigned)
MCPY_EXTREMES(, unsigned, int)
MCPY_EXTREMES(, long, unsigned long)
MCPY_EXTREMES(, unsigned long, long)

// chipStar's would fail when they are loaded.
MCPY_PREFERRED double min(float a, double b) { return fmin(double(a), b); }
MCPY_PREFERRED double min(double a, float b) { return fmin(a, double(b)); }
MCPY_PREFERRED double max(float a, double b) { return fmax(double(a), b); }
MCPY_PREFERRED double max(double a, float b) { return fmax(a, double(b)); }

// chipStar's tests of a float give -1 for true, and its `isfinite` is false for most numbers.
#define MCPY_CLASSIFIER(name)                                                                                 \
    MCPY_PREFERRED __host__ constexpr bool name(float x) { return __builtin_##name(x); }                      \
    MCPY_PREFERRED __host__ constexpr bool name(double x) { return __builtin_##name(x); }
MCPY_CLASSIFIER(isfinite)
MCPY_CLASSIFIER(isinf)
MCPY_CLASSIFIER(isnan)

// CUDA never fuses these into a multiply-add. Neither can a compiler that must go through memory.
#define MCPY_UNFUSED(name, type, sign)                                                                        \
    MCPY_PREFERRED type name(type a, type b) {                                                                \
        volatile type first = a, second = b, result = first sign second;                                      \
        return result;                                                                                        \
    }
MCPY_UNFUSED(__fadd_rn, float, +)
MCPY_UNFUSED(__fsub_rn, float, -)
MCPY_UNFUSED(__fmul_rn, float, *)
MCPY_UNFUSED(__dadd_rn, double, +)
MCPY_UNFUSED(__dsub_rn, double, -)
MCPY_UNFUSED(__dmul_rn, double, *)

// CUDA defines what these give outside their usual ranges too.
MCPY_PREFERRED float __powf(float x, float y) { return exp2f(y * log2f(x)); }
MCPY_PREFERRED float __fdividef(float x, float y) { return fabsf(y) > 0x1p126f ? x * (0 / y) : x / y; }
MCPY_PREFERRED float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }

// chipStar's versions overflow early, work in floats, or mistake an infinity or a NaN. Its `rnorm` is `norm`.
// These three stand before the corrections, and so call chipStar's own.
#define MCPY_CALLERS(type, f)                                                                                 \
    __device__ inline int mcpy_ilogb(type x) { return ilogb##f(x); }                                          \
    __device__ inline type mcpy_j0(type x) { return j0##f(x); }                                               \
    __device__ inline type mcpy_j1(type x) { return j1##f(x); }
MCPY_CALLERS(float, f)
MCPY_CALLERS(double, )
#define MCPY_MATH(type, f)                                                                                    \
    MCPY_PREFERRED int ilogb##f(type x) { return isnan(x) ? -__INT_MAX__ - 1 : mcpy_ilogb(x); }               \
    MCPY_PREFERRED type j0##f(type x) { return isinf(x) ? 0 : mcpy_j0(x); }                                   \
    MCPY_PREFERRED type j1##f(type x) { return isinf(x) ? 0 : mcpy_j1(x); }                                   \
    MCPY_PREFERRED type scalbln##f(type x, long n) { return ldexp##f(x, int(max(min(n, 9999L), -9999L))); }   \
    MCPY_PREFERRED type rcbrt##f(type x) { return 1 / cbrt##f(x); }                                           \
    MCPY_PREFERRED type rhypot##f(type a, type b) { return 1 / hypot##f(a, b); }                              \
    MCPY_PREFERRED type norm3d##f(type a, type b, type c) { return hypot##f(hypot##f(a, b), c); }             \
    MCPY_PREFERRED type rnorm3d##f(type a, type b, type c) { return 1 / norm3d##f(a, b, c); }                 \
    MCPY_PREFERRED type norm4d##f(type a, type b, type c, type d) { return hypot##f(norm3d##f(a, b, c), d); } \
    MCPY_PREFERRED type rnorm4d##f(type a, type b, type c, type d) { return 1 / norm4d##f(a, b, c, d); }      \
    MCPY_PREFERRED type norm##f(int count, const type* values) {                                              \
        type length = 0;                                                                                      \
        for (int i = 0; i < count; ++i) length = hypot##f(length, values[i]);                                 \
        return length;                                                                                        \
    }                                                                                                         \
    MCPY_PREFERRED type rnorm##f(int count, const type* values) { return 1 / norm##f(count, values); }
MCPY_MATH(float, f)
MCPY_MATH(float, )
MCPY_MATH(double, )

// These give wrong answers. A macro would also refuse the host's functions of these names.
#define MCPY_REFUSED \
    __attribute__((unavailable("cuda+spirv cannot build this: chipStar's is wrong"))) MCPY_PREFERRED
MCPY_REFUSED double jn(int, double);
MCPY_REFUSED float jn(int, float), jnf(int, float);
MCPY_REFUSED double y0(double), y1(double), yn(int, double), cyl_bessel_i0(double), cyl_bessel_i1(double);
MCPY_REFUSED float y0f(float), y1f(float), ynf(int, float), cyl_bessel_i0f(float), cyl_bessel_i1f(float);

// chipStar would give the host a variable of its own.
#undef __managed__
#define __managed__ _Pragma("GCC error \"cuda+spirv cannot build this: chipStar has no __managed__ variables\"")

#include <mcpy_unreliable.h>

#endif
