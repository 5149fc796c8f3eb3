comptime Floats = Pointer[Float32, MutUnsafeAnyOrigin]


def step(i: Int, a: Float32, x: Floats, y: Floats):
    y[unsafe_offset=i] += a * x[unsafe_offset=i]
