cmake_minimum_required(VERSION 3.18)

file(STRINGS include/convoy.h version_lines REGEX "#define CONVOY_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts "." version)
project(convoy VERSION ${version} DESCRIPTION "Convolutions for deep-learning frameworks" LANGUAGES C)

option(CONVOY_TESTS "Build the tests" ON)
option(CONVOY_WERROR "Treat warnings as errors" OFF)
set(CONVOY_MPI AUTO CACHE STRING "Build libconvoy_mpi and `convoy tune --mpi`: AUTO, ON or OFF")
set(CONVOY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
add_compile_options(-fno-lto) # cmake/libraries.cmake can hide symbols only in machine code
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
if(CONVOY_WERROR)
  add_compile_options(-Werror)
endif()
if(CONVOY_SANITIZE)
  add_compile_options(-fsanitize=${CONVOY_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CONVOY_SANITIZE})
endif()

# The whole library with its internal symbols in reach, for the command line, the benchmark and the tests.
# Each folder adds its own sources.
add_library(convoy_internal STATIC)
target_link_libraries(convoy_internal PUBLIC OpenMP::OpenMP_C SQLite::SQLite3 Threads::Threads ${CMAKE_DL_LIBS} m)
foreach(folder base problem kernels db context solvers find group api)
  add_subdirectory(${folder})
endforeach()
include(cmake/libraries.cmake)
include(cmake/modulefile.cmake)

add_subdirectory(mpi)
add_subdirectory(cli)
add_subdirectory(bench)
if(CONVOY_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
