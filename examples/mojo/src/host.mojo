from arithmetic import Floats, step


@export
def saxpy_on_host(n: Int32, a: Float32, x: Floats, y: Floats) abi("C"):
    for i in range(Int(n)):
        step(i, a, x, y)
