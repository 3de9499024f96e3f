# Finds what the library and the command line are linked with. OpenBLAS is opened at run time, so it is not here.

# Stops with advice unless the variable named by `found` is true.
function(convoy_require found what package)
  if(NOT ${found})
    message(FATAL_ERROR "${what} was not found. On Debian or Ubuntu, install ${package}, "
                        "or run scripts/quickstart, which installs all that is missing.")
  endif()
endfunction()

find_package(Threads REQUIRED)

find_package(OpenMP COMPONENTS C)
convoy_require(OpenMP_C_FOUND "OpenMP" "gcc (or libomp-dev, for clang)")

find_package(SQLite3 3.30)
convoy_require(SQLite3_FOUND "SQLite 3.30 or later" libsqlite3-dev)

# Its header is all that is used.
find_path(XXHASH_INCLUDE_DIR xxhash.h)
convoy_require(XXHASH_INCLUDE_DIR "xxHash's header" libxxhash-dev)

find_package(ZLIB)
convoy_require(ZLIB_FOUND "zlib" zlib1g-dev)

# Not every system's cJSON comes with a CMake package.
find_path(CJSON_INCLUDE_DIR cJSON.h PATH_SUFFIXES cjson)
find_library(CJSON_LIBRARY cjson)
convoy_require(CJSON_INCLUDE_DIR "cJSON's header" libcjson-dev)
convoy_require(CJSON_LIBRARY "cJSON" libcjson-dev)
add_library(cJSON::cJSON UNKNOWN IMPORTED)
set_target_properties(cJSON::cJSON PROPERTIES
  IMPORTED_LOCATION ${CJSON_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${CJSON_INCLUDE_DIR})

find_path(PROTOBUF_C_INCLUDE_DIR protobuf-c/protobuf-c.h)
find_library(PROTOBUF_C_LIBRARY protobuf-c)
find_program(PROTOC_C protoc-c)
convoy_require(PROTOBUF_C_INCLUDE_DIR "protobuf-c's header" libprotobuf-c-dev)
convoy_require(PROTOBUF_C_LIBRARY "protobuf-c" libprotobuf-c-dev)
convoy_require(PROTOC_C "protoc-c" protobuf-c-compiler)

# Only libconvoy_mpi and the module of `convoy tune --mpi` are linked with MPI.
if(CONVOY_MPI)
  find_package(MPI QUIET COMPONENTS C)
  if(NOT CONVOY_MPI STREQUAL "AUTO" AND NOT MPI_C_FOUND)
    message(FATAL_ERROR "CONVOY_MPI is on, but MPI was not found. On Debian or Ubuntu, install libopenmpi-dev.")
  elseif(NOT MPI_C_FOUND)
    message(STATUS "MPI was not found, so libconvoy_mpi is not built (on Debian: libopenmpi-dev)")
  endif()
endif()
