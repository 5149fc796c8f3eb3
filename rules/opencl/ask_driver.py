"""Prints the name of each OpenCL device, and whether it is a software device."""

import ctypes
import json
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p

_ALL_TYPES, _CPU_TYPE, _TYPE, _NAME = 0xFFFFFFFF, 2, 0x1000, 0x102B
_NO_DEVICE, _NO_PLATFORM = -1, -1001


def ask() -> dict[str, object]:
    try:
        opencl = ctypes.CDLL("libOpenCL.so.1")
    except OSError as error:
        return {"problem": str(error)}
    platforms, count = (c_void_p * 64)(), c_uint32()
    if status := opencl.clGetPlatformIDs(64, platforms, byref(count)):
        return {"problem": f"the loader gave error {status}", "passing": status != _NO_PLATFORM}
    devices, is_temporary = [], False
    for platform in platforms[: count.value]:
        handles, kind, name = (c_void_p * 64)(), c_uint64(), ctypes.create_string_buffer(1024)
        failed = opencl.clGetDeviceIDs(c_void_p(platform), c_uint64(_ALL_TYPES), 64, handles, byref(count))
        is_temporary |= failed not in (0, _NO_DEVICE)
        for handle in map(c_void_p, [] if failed else handles[: count.value]):
            opencl.clGetDeviceInfo(handle, _TYPE, c_size_t(8), byref(kind), None)
            opencl.clGetDeviceInfo(handle, _NAME, c_size_t(len(name)), name, None)
            devices.append((name.value.decode(errors="replace"), bool(kind.value & _CPU_TYPE)))
    return {"devices": devices, "passing": is_temporary}


if __name__ == "__main__":
    print(json.dumps(ask()))
