"""CUDA's device functions, each with a Python expression for what it must give, and a program that runs them.

`u`, `v` and `w` are unsigned, and `i` and `j` signed. `x` and `y` are floats, and `p` is one between 0 and 1.
Their capitals have 64 bits. `a` and `b` are halves, and `c` and `d` are bfloat16.
The array `e` holds `x`, `y` and `p`, and `A` their capitals.
"""

import ctypes
import ctypes.util
import math
import random
import statistics
import struct

_LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
_OF_ANY_NUMBER = "asinh atan cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs floor j0 j1 logb nearbyint"
_OF_ANY_NUMBER += " rint round sin sinh tan tanh trunc"
_OF_A_FRACTION = "acos asin atanh lgamma log log10 log1p log2 sqrt tgamma"
_FAST = "sin cos tan exp exp10 log log2 log10"
_OF_TWO = "atan2 copysign fdim fmax fmin fmod hypot nextafter remainder"
# Each of these is a function for doubles, which has a twin for floats.
_MATH = {
    **{f"{name}(X)": f"libm('{name}', X)" for name in _OF_ANY_NUMBER.split()},
    **{f"{name}(P)": f"libm('{name}', P)" for name in _OF_A_FRACTION.split()},
    **{f"{name}(X, Y)": f"libm('{name}', X, Y)" for name in _OF_TWO.split()},
    **{f"{name}(X)": "round(X)" for name in ("lrint", "llrint")},
    **{f"{name}(X)": "libm('round', X)" for name in ("lround", "llround")},
    **{f"{name}(X, 3)": "X * 8" for name in ("ldexp", "scalbn", "scalbln")},
    "acosh(P + 1)": "math.acosh(P + 1)",
    "pow(P, X)": "P ** X",
    "fma(X, Y, P)": "X * Y + P",
    "ilogb(X)": "math.frexp(X)[1] - 1",
    "rsqrt(P)": "P ** -0.5",
    "rcbrt(P)": "P ** (-1 / 3)",
    "rhypot(X, Y)": "1 / math.hypot(X, Y)",
    "norm3d(X, Y, P)": "math.hypot(X, Y, P)",
    "rnorm3d(X, Y, P)": "1 / math.hypot(X, Y, P)",
    "norm4d(X, Y, P, P)": "math.hypot(X, Y, P, P)",
    "rnorm4d(X, Y, P, P)": "1 / math.hypot(X, Y, P, P)",
    "norm(3, A)": "math.hypot(X, Y, P)",
    "rnorm(3, A)": "1 / math.hypot(X, Y, P)",
    "sinpi(X)": "math.sin(math.pi * X)",
    "cospi(X)": "math.cos(math.pi * X)",
    "normcdf(X)": "normal.cdf(X)",
    "normcdfinv(P)": "normal.inv_cdf(P)",
    "erfinv(P)": "normal.inv_cdf((P + 1) / 2) / 2 ** 0.5",
    "erfcinv(P)": "-normal.inv_cdf(P / 2) / 2 ** 0.5",
    "erfcx(P)": "math.exp(P * P) * math.erfc(P)",
    "frexp(X, &n) + n": "sum(math.frexp(X))",
    "modf(X, &Q) + 2 * Q": "math.modf(X)[0] + 2 * math.modf(X)[1]",
    "remquo(X, Y, &n)": "math.remainder(X, Y)",
    "sincos(X, &Q, &R), Q + 2 * R": "math.sin(X) + 2 * math.cos(X)",
    "sincospi(X, &Q, &R), Q + 2 * R": "math.sin(math.pi * X) + 2 * math.cos(math.pi * X)",
}
_TO_FLOATS = str.maketrans("XYPQRA", "xypqre")
# A function has a suffix and an argument for doubles, for floats, and for floats by overloading.
_VARIANTS = (("", "X"), ("f", "x"), ("", "x"))
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
APPROXIMATE = {
    **_MATH,
    **{call.replace("(", "f(", 1).translate(_TO_FLOATS): _MATH[call] for call in _MATH},
    # C++ has the same names for floats, though chipStar has no such `sincos`.
    **{call.translate(_TO_FLOATS): _MATH[call] for call in _MATH if "sincos" not in call},
    "pow(x, 3) + pow(X, -2)": "X ** 3 + X ** -2",
    "rhypot(X * 1e200, 0.0) * 1e200": "1 / abs(X)",
    "rcbrt(P * 1e300) * 1e100": "P ** (-1 / 3)",
    "q = 1e25f, normf(1, &q) / q": "1",
    "Q = 1 + 1e-9, (norm(1, &Q) - 1) * 1e9": "1",
    "abs(x) + 2 * abs(Y)": "abs(X) + 2 * abs(Y)",
    **{f"__{name}f(p)": f"libm('{name}', P)" for name in _FAST.split()},
    **{f"__f{name}_rn(x, y)": f"X {sign} Y" for name, sign in _ARITHMETIC.items()},
    **{f"__d{name}_rn(X, Y)": f"X {sign} Y" for name, sign in _ARITHMETIC.items()},
    "__powf(p, x)": "P ** X",
    "__fdividef(x, y)": "X / Y",
    "fdividef(x, y)": "X / Y",
    "__fmaf_rn(x, y, p)": "X * Y + P",
    "__fma_rn(X, Y, P)": "X * Y + P",
    "__frcp_rn(x)": "1 / X",
    "__fsqrt_rn(p)": "P ** 0.5",
    "__frsqrt_rn(p)": "P ** -0.5",
    "__sincosf(p, &q, &r), q + 2 * r": "math.sin(P) + 2 * math.cos(P)",
}
_ATOMICS = {
    "Add": "({0} + {1}) % 2 ** {2}",
    "Exch": "{1}",
    "Min": "min({0}, {1})",
    "Max": "max({0}, {1})",
    "And": "{0} & {1}",
    "Or": "{0} | {1}",
    "Xor": "{0} ^ {1}",
}
EXACT = {
    **{
        f"*s{old} = {old}, atomic{name}{scope}(s{old}, {new}), *s{old} % 999983": (
            f"({result.format(old, new, bits)}) % 999983"
        )
        for name, result in _ATOMICS.items()
        for scope in ("", "_system")
        for old, new, bits in (("u", "v", 32), ("U", "V", 64))
    },
    **{
        f"*si = i, atomic{name}{scope}(si, j), *si": f"signed({result.format('i', 'j', 32)}, 32)"
        for name, result in {**_ATOMICS, "Sub": "{0} - {1}"}.items()
        for scope in ("", "_system")
    },
    **{f"*si = i, atomicCAS{scope}(si, j, 7), *si": "7 if i == j else i" for scope in ("", "_system")},
    **{f"*sU = U, atomicCAS{scope}(sU, V, 7), *sU == 7": "U == V" for scope in ("", "_system")},
    **{f"*sU = U, atomic{name}(sU, V) == U": "1" for name in _ATOMICS},
    "*sx = x, atomicAdd_system(sx, y), *sx": "single(X + Y)",
    "*sX = X, atomicAdd_system(sX, Y), *sX": "X + Y",
    "*sx = x, atomicAdd(sx, y) + (double)atomicExch(sx, p)": "X + single(X + Y)",
    "*sX = X, atomicAdd(sX, Y)": "X",
    **{f"*su = u, atomic{name}(su, v)": "u" for name in (*_ATOMICS, "Sub", "Inc", "Dec")},
    "*su = u, atomicSub(su, v), *su": "(u - v) % 2 ** 32",
    "*su = u, atomicSub_system(su, v), *su": "(u - v) % 2 ** 32",
    "*su = u, atomicCAS_system(su, v, w), *su": "w if u == v else u",
    "*su = u, atomicInc(su, v), *su": "0 if u >= v else u + 1",
    "*su = u, atomicDec(su, v), *su": "v if u == 0 or u > v else u - 1",
    "*su = u, atomicCAS(su, v, w), *su": "w if u == v else u",
    "*sx = x, atomicAdd(sx, y), *sx": "single(X + Y)",
    "*sx = x, atomicExch(sx, y), *sx": "Y",
    "*sX = X, atomicAdd(sX, Y), *sX": "X + Y",
    **{
        f"{name}({first}, {second}){shift}": f"{name}({first} {wrap}, {second} {wrap}){shift}"
        for name in ("min", "max")
        for first, second, wrap, shift in (
            *((*pair, "", "") for pair in ("ij", "uv", "XY")),
            *((*pair, "% 2 ** 32", "") for pair in ("iv", "uj")),
            *((*pair, "", " >> 20") for pair in ("IJ", "UV")),
            *((*pair, "% 2 ** 64", " >> 20") for pair in ("IV", "UJ")),
        )
    },
    **{f"{name}((long)I, (size_t)V) >> 20": f"{name}(I % 2 ** 64, V) >> 20" for name in ("min", "max")},
    **{f"{name}((size_t)U, (long)J) >> 20": f"{name}(U, J % 2 ** 64) >> 20" for name in ("min", "max")},
    **{f"u{name}(u, v)": f"{name}(u, v)" for name in ("min", "max")},
    **{f"ll{name}(I, J) >> 20": f"{name}(I, J) >> 20" for name in ("min", "max")},
    **{f"ull{name}(U, V) >> 20": f"{name}(U, V) >> 20" for name in ("min", "max")},
    "labs(I >> 20)": "abs(I >> 20)",
    'isnan(nan("")) + 2 * isnan(nanf(""))': "3",
    "memcpy(su, &row->v, 4), *su": "v",
    "memset(su, u, 4), *su": "u % 256 * 0x01010101",
    "min((short)i, (short)j) / 2": "int(min(signed(i, 16), signed(j, 16)) / 2)",
    "min(x, Y) + 2 * max(X, y)": "min(X, Y) + 2 * max(X, Y)",
    "min(x, y) + 2.0 * max(x, y)": "min(X, Y) + 2 * max(X, Y)",
    "abs(i / 2) + llabs(I >> 20)": "abs(int(i / 2)) + abs(I >> 20)",
    **{
        f"{scope}{name}({number} * {factor})": f"math.{name}(X * float('{factor}'))"
        for scope in ("", "std::")
        for name in ("isnan", "isinf", "isfinite")
        for number in "xX"
        for factor in ("0", "1", "INFINITY", "NAN")
    },
    "signbit(x) + 2 * signbit(X)": "3 * (X < 0)",
    "__clz(u) + __clz(0)": "64 - u.bit_length()",
    "__clzll(U) + __clzll(0)": "128 - U.bit_length()",
    "__ffs(u)": "(u & -u).bit_length()",
    "__ffsll(U)": "(U & -U).bit_length()",
    "__popc(u)": "u.bit_count()",
    "__popcll(U)": "U.bit_count()",
    "__brev(u)": "int(f'{u:032b}'[::-1], 2)",
    "__brevll(U) >> 20": "int(f'{U:064b}'[::-1], 2) >> 20",
    "__mulhi(i, j)": "i * j >> 32",
    "__umulhi(u, v)": "u * v >> 32",
    "__mul24(i, j)": "signed(signed(i, 24) * signed(j, 24), 32)",
    "__umul24(u, v)": "(u % 2 ** 24) * (v % 2 ** 24) % 2 ** 32",
    "__saturatef(x)": "min(max(X, 0), 1)",
    "__float_as_uint(x)": "cast(X, 'f', 'I')",
    "__float_as_int(x)": "cast(X, 'f', 'i')",
    "__uint_as_float(u >> 2)": "cast(u >> 2, 'I', 'f')",
    "__int_as_float(u >> 2)": "cast(u >> 2, 'I', 'f')",
    "__double_as_longlong(X) >> 20": "cast(X, 'd', 'q') >> 20",
    "__longlong_as_double(U >> 2)": "cast(U >> 2, 'Q', 'd')",
    "__ldg(&row->u)": "u",
    "__syncthreads(), __threadfence(), __threadfence_block(), __threadfence_system(), u": "u",
    "__half2float(__float2half(x))": "half(X)",
    "__half2float(__float2half_rn(x))": "half(X)",
    "__half22float2(__floats2half2_rn(x, y)).y": "half(Y)",
    "__low2float(__float2half2_rn(x)) + 2.0 * __high2float(__halves2half2(a, b))": "a + 2 * b",
    **{f"__half2float(__h{name}(a, b))": f"half(a {sign} b)" for name, sign in _ARITHMETIC.items()},
    **{f"__h{name}(a, b)": f"a {sign} b" for name, sign in _COMPARISONS.items()},
    "__half2float(a * b)": "half(a * b)",
    "__bfloat162float(__float2bfloat16(x))": "bfloat(X)",
    **{f"__bfloat162float(__h{name}(c, d))": f"bfloat(c {sign} d)" for name, sign in _ARITHMETIC.items()},
    **{f"__h{name}(c, d)": f"c {sign} d" for name, sign in _COMPARISONS.items()},
    "__hadd(i, j)": "i + j >> 1",
    **{f"(float)(c {sign} d + -c)": f"bfloat(bfloat(c {sign} d) - c)" for sign in _ARITHMETIC.values()},
    **{f"a {sign} b": f"a {sign} b" for sign in _COMPARISONS.values()},
    **{f"__half(x * NAN) {sign} b": f"math.nan {sign} b" for sign in _COMPARISONS.values()},
    **{
        f"__h{name}({kind}(x * NAN), {kind}(y))": "0"
        for name in _COMPARISONS
        for kind in ("__half", "__nv_bfloat16")
    },
    **{
        f"__halves2half2(a, {second}) {sign} __halves2half2(b, b)": f"a {sign} b and {second} {sign} b"
        for sign in _COMPARISONS.values()
        for second in "ab"
    },
    "__fadd_rn(__fmul_rn(x, y), p)": "single(single(X * Y) + P)",
    "__fsub_rn(x * y, p)": "single(single(X * Y) - P)",
    "__fmul_rn(x, y) + p": "single(single(X * Y) + P)",
    "__dadd_rn(__dmul_rn(X / 3, Y), P)": "X / 3 * Y + P",
    "__dsub_rn(X / 3 * Y, P)": "X / 3 * Y - P",
    "__saturatef(x * NAN)": "0",
    "isnan(__powf(x, 2))": "X < 0",
    "__fdividef(p * 1e38f, 1e38f)": "0",
    **{f"ilogb{f}({x} * NAN)": "-2 ** 31" for f, x in _VARIANTS},
    **{f"j{order}{f}({x} * INFINITY)": "0" for order in "01" for f, x in _VARIANTS},
    **{f"scalbln{f}({x}, -4294967296L)": "0" for f, x in _VARIANTS},
    **{f"norm3d{f}({x} * INFINITY, {x}, {x})": "math.inf" for f, x in _VARIANTS},
    **{f"rnorm4d{f}({x}, {x}, {x}, {x} * INFINITY)": "0" for f, x in _VARIANTS},
}
_PROGRAM = """
#include <cmath>
#include <cstdio>
#include <cuda_fp16.h>
#include <cuda_bf16.h>
struct Row { unsigned long long U, V; unsigned u, v, w; float x, y, p; };
const Row rows[] = {ROWS};
__global__ void run(const Row* row, double* out, unsigned long long* sU) {
    unsigned long long U = row->U, V = row->V;
    long long I = U, J = V;
    unsigned u = row->u, v = row->v, w = row->w, *su = (unsigned*)(sU + 1);
    int i = u, j = v, n, *si = (int*)su;
    float x = row->x, y = row->y, p = row->p, q, r, e[] = {x, y, p}, *sx = (float*)(sU + 2);
    double X = x, Y = y, P = p, Q, R, A[] = {X, Y, P}, *sX = (double*)(sU + 3);
    __half a = __float2half(x), b = __float2half(y);
    __nv_bfloat16 c = __float2bfloat16(x), d = __float2bfloat16(y);
    CALLS
}
int main() {
    Row* row;
    double *out, found[COUNT];
    unsigned long long* slots;
    cudaMalloc(&row, sizeof *row), cudaMalloc(&out, sizeof found), cudaMalloc(&slots, 32);
    for (const Row& each : rows) {
        cudaMemcpy(row, &each, sizeof each, cudaMemcpyHostToDevice);
        run<<<1, 1>>>(row, out, slots);
        if (cudaGetLastError() || cudaMemcpy(found, out, sizeof found, cudaMemcpyDeviceToHost)) return 1;
        for (double value : found) printf("%.17g ", value);
        puts("");
    }
}
"""


def rows(seed):
    chance = random.Random(seed)

    def bits(count):
        return chance.choice(
            [0, 1, 2 ** (count - 1), 2**count - 1, *(chance.getrandbits(count) for _ in "1234")]
        )

    def number():
        return single(chance.choice([chance.uniform(-4, 4), chance.uniform(-4, 4), 0.5, -1.5, 2.5]))

    return [
        (
            bits(64),
            bits(64),
            bits(32),
            bits(32),
            bits(32),
            number(),
            number(),
            single(chance.uniform(0.01, 0.99)),
        )
        for _ in range(100)
    ]


def program(calls, inputs):
    listed = ",\n".join("{%dull, %dull, %du, %du, %du, %rf, %rf, %rf}" % row for row in inputs)  # noqa: UP031
    statements = "\n".join(f"out[{number}] = ({call});" for number, call in enumerate(calls))
    return _PROGRAM.replace("ROWS", listed).replace("COUNT", str(len(calls))).replace("CALLS", statements)


def wrong(calls, inputs, printed):
    """Return each call that gave a wrong result, with one such result and the right one."""
    found = {}
    for row, line in zip(inputs, printed.splitlines(), strict=True):
        names = {**globals(), **dict(zip("UVuvwXYP", row, strict=True))}
        names |= {new: signed(names[old], 32) for new, old in ("iu", "jv")}
        names |= {new: signed(names[old], 64) for new, old in ("IU", "JV")}
        names |= {new: half(names[old]) for new, old in ("aX", "bY")}
        names |= {new: bfloat(names[old]) for new, old in ("cX", "dY")}
        for call, value in zip(calls, map(float, line.split()), strict=True):
            right, margin = eval(EXACT.get(call) or APPROXIMATE[call], names), 1e-5 * (call not in EXACT)
            if not math.isclose(value, right, rel_tol=margin, abs_tol=margin):
                found[call] = (value, right)
    return found


normal = statistics.NormalDist()


def libm(name, *arguments):
    function = getattr(_LIBM, name)
    function.restype = ctypes.c_double
    return function(*map(ctypes.c_double, arguments))


def cast(value, old, new):
    return struct.unpack(new, struct.pack(old, value))[0]


def signed(value, bits):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def single(value):
    return cast(value, "f", "f")


def half(value):
    return cast(value, "e", "e")


def bfloat(value):
    fraction, exponent = math.frexp(value)
    return math.ldexp(round(fraction * 256), exponent - 8)
