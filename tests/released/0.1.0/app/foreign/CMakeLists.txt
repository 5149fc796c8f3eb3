cmake_minimum_required(VERSION 3.20)
project(foreign C)
add_library(foreign STATIC foreign.c)
target_compile_definitions(foreign PRIVATE "ARCHS=\"${TOY_ARCHS}\"")
