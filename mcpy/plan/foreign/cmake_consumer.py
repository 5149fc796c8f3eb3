"""The small CMake project that consumes a dependency: for each language, a program that links its targets."""

from __future__ import annotations

from pathlib import Path

from mcpy.base import records

_LISTS = """
cmake_minimum_required(VERSION 3.20)
project(mcpy_user C CXX)
if(MCPY_SOURCE)
    add_subdirectory("${MCPY_SOURCE}" project EXCLUDE_FROM_ALL)
    get_directory_property(version DIRECTORY "${MCPY_SOURCE}" DEFINITION PROJECT_VERSION)
else()
    find_package("${MCPY_PACKAGE}" REQUIRED ${MCPY_COMPONENTS})
    set(version "${${MCPY_PACKAGE}_VERSION}")
    # Many packages leave it to their user to find what they link, such as Threads.
    get_directory_property(known IMPORTED_TARGETS)
    foreach(name IN LISTS known)
        get_target_property(linked "${name}" INTERFACE_LINK_LIBRARIES)
        string(REGEX MATCHALL "[A-Za-z0-9_]+::[A-Za-z0-9_.+-]+" linked "${linked}")
        foreach(needed IN LISTS linked)
            if(NOT TARGET "${needed}")
                string(REGEX REPLACE "::.*" "" package "${needed}")
                find_package("${package}" QUIET)
            endif()
        endforeach()
    endforeach()
endif()
file(WRITE "${CMAKE_BINARY_DIR}/version" "${version}")
get_directory_property(known IMPORTED_TARGETS)
if(NOT MCPY_TARGETS)
    set(MCPY_TARGETS ${known})
    list(FILTER MCPY_TARGETS INCLUDE REGEX "^${MCPY_PACKAGE}::")
endif()
if(NOT MCPY_TARGETS)
    set(MCPY_TARGETS ${known})
endif()
# Older packages have only variables, in their own case or in capitals.
string(TOUPPER "${MCPY_PACKAGE}" capitals)
set(directories ${${MCPY_PACKAGE}_INCLUDE_DIRS} ${${capitals}_INCLUDE_DIRS})
set(libraries ${${MCPY_PACKAGE}_LIBRARIES} ${${capitals}_LIBRARIES})
if(NOT MCPY_TARGETS AND (directories OR libraries))
    add_library(mcpy_variables INTERFACE)
    target_include_directories(mcpy_variables INTERFACE ${directories})
    target_link_libraries(mcpy_variables INTERFACE ${libraries})
    set(MCPY_TARGETS mcpy_variables)
endif()
if(NOT MCPY_TARGETS)
    message(FATAL_ERROR "It defines no target. Name its directory with `prebuilt`, or use `libs`.")
endif()
foreach(name IN LISTS MCPY_TARGETS ITEMS "${MCPY_TARGETS}")
    if(NOT TARGET "${name}" AND NOT name MATCHES ";")
        if(MCPY_SOURCE)
            get_directory_property(known DIRECTORY "${MCPY_SOURCE}" BUILDSYSTEM_TARGETS)
        endif()
        message(FATAL_ERROR "There is no target `${name}`. Among those that it has: ${known}")
    endif()
endforeach()

file(WRITE "${CMAKE_BINARY_DIR}/targets" "${MCPY_TARGETS}")

# Enabling a device language takes seconds. It is done if the project has done it, or a target speaks of it.
set(pending ${MCPY_TARGETS})
set(seen "")
set(asked "")
while(pending)
    list(POP_FRONT pending name)
    if(TARGET "${name}" AND NOT name IN_LIST seen)
        list(APPEND seen "${name}")
        foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_LIBRARIES)
            get_property(value TARGET "${name}" PROPERTY INTERFACE_${property})
            string(APPEND asked "${value}")
        endforeach()
        string(REGEX MATCHALL "[A-Za-z0-9_.+-]+(::[A-Za-z0-9_.+-]+)*" linked "${value}")
        list(APPEND pending ${linked})
    endif()
endwhile()
get_property(enabled GLOBAL PROPERTY ENABLED_LANGUAGES)
set(languages C CXX)
foreach(language IN LISTS MCPY_LANGUAGES)
    if(language IN_LIST enabled OR asked MATCHES "COMPILE_LANG[A-Z_]*:([A-Z]+,)*${language}[,>]")
        enable_language(${language})
        list(APPEND languages ${language})
    endif()
endforeach()

foreach(language IN LISTS languages)
    set(main "${CMAKE_BINARY_DIR}/mcpy_main.src-${language}")
    file(TOUCH "${main}")
    set_source_files_properties("${main}" PROPERTIES LANGUAGE ${language})
    add_executable(mcpy_${language}_user "${main}")
    target_link_libraries(mcpy_${language}_user PRIVATE ${MCPY_TARGETS})
    # From the oldest standards, CMake reports whichever the targets need.
    set_target_properties(mcpy_${language}_user PROPERTIES CXX_STANDARD 98 C_STANDARD 90)
endforeach()
# This compiles the sources that the targets leave to their user. It is built only if there are any.
add_library(mcpy_sources OBJECT "${CMAKE_BINARY_DIR}/mcpy_main.src-CXX")
target_link_libraries(mcpy_sources PRIVATE ${MCPY_TARGETS})
"""
# This target stands for a package that has only variables.
FROM_VARIABLES = "mcpy_variables"
_QUERIES = ("codemodel-v2", "cmakeFiles-v1")


def files() -> dict[str, str]:
    """Return the texts of the project's files, by their paths from its directory."""
    return {"CMakeLists.txt": _LISTS, **{f"build/.cmake/api/v1/query/{name}": "" for name in _QUERIES}}


def write(home: Path) -> None:
    for name, text in files().items():
        records.write_if_changed(str(home / name), text.encode())
