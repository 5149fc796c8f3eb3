"""Prints the version and the cards of NVIDIA's driver. It runs apart from mcpy, as a driver can crash."""

import ctypes
import json

_MAJOR, _MINOR = 75, 76
# These statuses mean success, a stub library and no device. Any other may be temporary, as when the driver is
# still starting.
_LASTING = (0, 34, 100)


def ask() -> dict[str, object]:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return {"problem": str(error)}
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        files = sorted({line.split(maxsplit=5)[-1].strip() for line in maps if "/libcuda.so" in line})
    version, count, device, major, minor = (ctypes.c_int() for _ in range(5))
    if status := driver.cuDriverGetVersion(ctypes.byref(version)):
        problem = f"cuDriverGetVersion gave error {status}"
        return {"files": files, "problem": problem, "passing": status not in _LASTING}
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    cards = []
    for index in range(0 if status else count.value):
        name = ctypes.create_string_buffer(256)
        if not (
            driver.cuDeviceGet(ctypes.byref(device), index)
            or driver.cuDeviceGetName(name, len(name), device)
            or driver.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
            or driver.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
        ):
            cards.append((name.value.decode(errors="replace"), f"sm_{major.value}{minor.value}"))
    return {
        "files": files,
        "version": f"{version.value // 1000}.{version.value % 1000 // 10}" if version.value else "",
        "cards": cards,
        "passing": status not in _LASTING or len(cards) < count.value,
        "problem": f"the driver gave error {status}" if status else "the driver lists none",
    }


if __name__ == "__main__":
    print(json.dumps(ask()))
