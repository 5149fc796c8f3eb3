"""Prints the name of each Vulkan device, and whether it is a software device."""

import ctypes
import json

_INSTANCE_CREATE_INFO, _CPU_TYPE, _NO_DRIVER = 1, 4, -9


def ask() -> dict[str, object]:
    try:
        vulkan = ctypes.CDLL("libvulkan.so.1")
    except OSError as error:
        return {"problem": str(error)}
    instance, count, handles = ctypes.c_void_p(), ctypes.c_uint32(64), (ctypes.c_void_p * 64)()
    status = vulkan.vkCreateInstance(
        (ctypes.c_uint32 * 16)(_INSTANCE_CREATE_INFO), None, ctypes.byref(instance)
    )
    if status or (status := vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles)) < 0:
        return {"problem": f"the loader gave error {status}", "passing": status != _NO_DRIVER}
    devices = []
    for handle in handles[: count.value]:
        # VkPhysicalDeviceProperties starts with four 32-bit numbers, the device's type, and its name.
        properties = (ctypes.c_uint32 * 1024)()
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        name = bytes(properties)[20:276].partition(b"\0")[0]
        devices.append((name.decode(errors="replace"), properties[4] == _CPU_TYPE))
    return {"devices": devices}


if __name__ == "__main__":
    print(json.dumps(ask()))
