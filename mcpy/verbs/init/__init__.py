"""`mcpy init`: a first manifest, from a folder of sources or from what CMake makes of a project."""
