"""`ask_chipstar.py LIBRARY` prints a line for each device that chipStar's runtime finds."""

import ctypes
import sys


def main() -> None:
    runtime, count = ctypes.CDLL(sys.argv[1]), ctypes.c_int()
    if runtime.hipGetDeviceCount(ctypes.byref(count)) == 0:
        for index in range(count.value):
            name = ctypes.create_string_buffer(256)
            runtime.hipDeviceGetName(name, len(name), index)
            print("device", name.value.decode(errors="replace"), flush=True)


if __name__ == "__main__":
    main()
