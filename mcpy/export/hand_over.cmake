# An exported CMakeLists.txt includes this script. It describes the CMake project to mcpy, and then includes
# the targets that mcpy writes in return.

get_property(_mcpy_has_many GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(_mcpy_has_many)
    message(FATAL_ERROR "${PROJECT_NAME} needs one build type for each build directory. Use -G Ninja, or Make.")
endif()
if(CMAKE_CURRENT_BINARY_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    message(FATAL_ERROR "${PROJECT_NAME} cannot be built among its sources. Use `cmake -B build`.")
endif()
if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
    option(BUILD_TESTING "Build the tests, and let CTest run them" ON)
    enable_testing()
endif()
include(GNUInstallDirs)
get_directory_property(_mcpy_text LINK_LIBRARIES)
if(_mcpy_text)
    message(WARNING "link_libraries(${_mcpy_text}) does not reach ${PROJECT_NAME}, whose manifest names what it links.")
endif()
if(CMAKE_MODULE_LINKER_FLAGS AND NOT CMAKE_MODULE_LINKER_FLAGS STREQUAL CMAKE_SHARED_LINKER_FLAGS)
    message(WARNING "The modules of ${PROJECT_NAME} take CMAKE_SHARED_LINKER_FLAGS, and not CMAKE_MODULE_LINKER_FLAGS.")
endif()
if(CMAKE_EXE_LINKER_FLAGS MATCHES "(^| )-static(-pie)?( |$)" AND NOT CMAKE_SHARED_LINKER_FLAGS MATCHES "-static")
    message(WARNING "-static does not reach the programs of ${PROJECT_NAME}. Put it in their `ldflags`.")
endif()

set(_mcpy_dir "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/mcpy")
set(_mcpy_step "${MCPY_EXECUTABLE}" export cmake-step
    -C "${CMAKE_CURRENT_SOURCE_DIR}" --target-dir "${CMAKE_CURRENT_BINARY_DIR}/mcpy")

# Names and values are set apart by the ASCII separators, which neither holds.
string(ASCII 30 _mcpy_record)
string(ASCII 31 _mcpy_unit)
get_cmake_property(_mcpy_names VARIABLES)
list(FILTER _mcpy_names INCLUDE REGEX
    "^CMAKE_|_(ACCEL|FEATURES|SYSTEM|DIR|ROOT)$|^(BUILD_TESTING|FETCHCONTENT_FULLY_DISCONNECTED|PROJECT_NAME)$")
list(FILTER _mcpy_names EXCLUDE REGEX "_DEPRECATED$")  # CMake warns of a script that reads these.
set(_mcpy_text "")
foreach(_mcpy_name IN LISTS _mcpy_names)
    string(APPEND _mcpy_text "${_mcpy_name}${_mcpy_unit}${${_mcpy_name}}${_mcpy_record}")
endforeach()
# As in any CMake project, these variables count as they are now, and not as they are during the build.
foreach(_mcpy_name CMAKE_PREFIX_PATH PKG_CONFIG_PATH MCPY_ACCEL)
    string(APPEND _mcpy_text "ENV{${_mcpy_name}}${_mcpy_unit}$ENV{${_mcpy_name}}${_mcpy_record}")
endforeach()
file(WRITE "${_mcpy_dir}/variables" "${_mcpy_text}")

execute_process(COMMAND ${_mcpy_step} configure "${_mcpy_dir}" RESULT_VARIABLE _mcpy_failure)
if(_mcpy_failure)
    message(FATAL_ERROR "mcpy could not plan ${PROJECT_NAME}. Its own message is above.")
endif()

# The project may turn a language on later, and only a second run finds its choices in the cache. The mark
# changes what this glob matches, so the first build makes that run.
function(_mcpy_mark_later_languages mark languages)
    get_property(enabled GLOBAL PROPERTY ENABLED_LANGUAGES)
    if(NOT enabled STREQUAL languages)
        file(TOUCH "${mark}")
    endif()
endfunction()
file(GLOB _mcpy_text CONFIGURE_DEPENDS "${_mcpy_dir}/later-languages")
if(NOT EXISTS "${CMAKE_BINARY_DIR}/CMakeCache.txt")
    get_property(_mcpy_text GLOBAL PROPERTY ENABLED_LANGUAGES)
    cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==] CALL
        _mcpy_mark_later_languages [==[${_mcpy_dir}/later-languages]==] [==[${_mcpy_text}]==])")
endif()

# This defines `name`, a target that runs one step of mcpy on every build. mcpy decides what is out of date.
function(_mcpy_add_step name step)
    if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.28)
        set(shares_jobs JOB_SERVER_AWARE TRUE)
    endif()
    add_custom_target(${name} ${ARGN} COMMAND ${_mcpy_step} ${step} "${_mcpy_dir}" ${shares_jobs}
        COMMENT "Running mcpy for ${PROJECT_NAME}" USES_TERMINAL VERBATIM)
endfunction()
include("${_mcpy_dir}/targets.cmake")

# What the directories above pass down may hold generator expressions, which are evaluated only later.
foreach(_mcpy_name COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_OPTIONS)
    get_directory_property(_mcpy_text ${_mcpy_name})
    # The next three can be evaluated only in a link, so each becomes its equal for a link on the host.
    if(_mcpy_text MATCHES "[$]<(DEVICE_LINK|LINK_LANG)")
        message(WARNING "${PROJECT_NAME} takes the options for a C++ link on the host, for all of its links")
    endif()
    string(REPLACE "$<DEVICE_LINK:" "$<0:" _mcpy_text "${_mcpy_text}")
    string(REPLACE "$<HOST_LINK:" "$<1:" _mcpy_text "${_mcpy_text}")
    string(REPLACE "$<LINK_LANG" "$<COMPILE_LANG" _mcpy_text "${_mcpy_text}")
    file(GENERATE OUTPUT "${_mcpy_dir}/${_mcpy_name}.$<COMPILE_LANGUAGE>" CONTENT "${_mcpy_text}"
        TARGET ${PROJECT_NAME}-mcpy)
endforeach()

list(JOIN _mcpy_step "]==] [==[" _mcpy_text)
install(CODE "
    execute_process(COMMAND [==[${_mcpy_text}]==] install [==[${_mcpy_dir}]==]
        \"\${CMAKE_INSTALL_PREFIX}/\" \"strip=\${CMAKE_INSTALL_DO_STRIP}\"
        OUTPUT_VARIABLE _mcpy_files OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    string(REPLACE \"\\n\" \";\" _mcpy_files \"\${_mcpy_files}\")
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \${_mcpy_files})")
