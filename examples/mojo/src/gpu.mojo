from max.gpu import global_idx
from max.gpu.host import DeviceContext

from arithmetic import Floats, step


def kernel(n: Int32, a: Float32, x: Floats, y: Floats):
    var i = Int(global_idx.x)
    if i < Int(n):
        step(i, a, x, y)


@export
def saxpy_on_gpu(n: Int32, a: Float32, x: Floats, y: Floats) abi("C") -> Bool:
    try:
        var device = DeviceContext()
        var xs = device.enqueue_create_buffer[DType.float32](Int(n))
        var ys = device.enqueue_create_buffer[DType.float32](Int(n))
        device.enqueue_copy(xs, x)
        device.enqueue_copy(ys, y)
        device.enqueue_function[kernel](n, a, xs, ys, grid_dim=(Int(n) + 255) // 256, block_dim=256)
        device.enqueue_copy(y, ys)
        device.synchronize()
    except:
        return False
    return True
