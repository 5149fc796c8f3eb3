"""Building a project as a part of a CMake project, through the CMakeLists.txt that mcpy writes."""
