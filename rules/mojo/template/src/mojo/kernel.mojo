comptime Floats = Pointer[Float32, MutUnsafeAnyOrigin]


@export
def saxpy_in_mojo(n: Int32, a: Float32, x: Floats, y: Floats) abi("C"):
    for i in range(Int(n)):
        y[unsafe_offset=i] += a * x[unsafe_offset=i]
