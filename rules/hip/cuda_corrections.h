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

// chipStar's give the norm itself.
MCPY_PREFERRED double rnorm(int count, const double* values) { return 1 / norm(count, values); }
MCPY_PREFERRED float rnorm(int count, const float* values) { return 1 / normf(count, values); }
MCPY_PREFERRED float rnormf(int count, const float* values) { return 1 / normf(count, values); }

// These give wrong answers. A macro would also refuse the host's functions of these names.
#define MCPY_REFUSED \
    __attribute__((unavailable("cuda+spirv cannot build this: chipStar's is wrong"))) MCPY_PREFERRED
MCPY_REFUSED double y0(double), y1(double), yn(int, double), cyl_bessel_i0(double), cyl_bessel_i1(double);
MCPY_REFUSED float y0f(float), y1f(float), ynf(int, float), cyl_bessel_i0f(float), cyl_bessel_i1f(float);

// chipStar would give the host a variable of its own.
#undef __managed__
#define __managed__ _Pragma("GCC error \"cuda+spirv cannot build this: chipStar has no __managed__ variables\"")

#include <mcpy_unreliable.h>

#endif
