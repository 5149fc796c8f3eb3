"""`mcpy init`: a first manifest, from a CMake project or from a folder of sources."""
