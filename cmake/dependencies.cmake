# Finds what the library and the command line are linked with. OpenBLAS is opened at run time, so it is not here.

# Notes a lack unless the variable named by `found` is true, so that one message can name them all.
macro(convoy_require found what debian_package fedora_package)
  if(NOT ${found})
    list(APPEND missing "${what}")
    string(APPEND debian_packages " ${debian_package}")
    string(APPEND fedora_packages " ${fedora_package}")
  endif()
endmacro()

find_package(Threads REQUIRED)

find_package(OpenMP COMPONENTS C)
convoy_require(OpenMP_C_FOUND "OpenMP" libomp-dev libomp-devel)

find_package(SQLite3 3.30)
convoy_require(SQLite3_FOUND "SQLite 3.30 or later" libsqlite3-dev sqlite-devel)

# Its header is all that is used.
find_path(XXHASH_INCLUDE_DIR xxhash.h)
convoy_require(XXHASH_INCLUDE_DIR "xxHash's header" libxxhash-dev xxhash-devel)

find_package(ZLIB)
convoy_require(ZLIB_FOUND "zlib" zlib1g-dev zlib-devel)

# Not every system's cJSON comes with a CMake package.
find_path(CJSON_INCLUDE_DIR cJSON.h PATH_SUFFIXES cjson)
find_library(CJSON_LIBRARY cjson)
if(NOT CJSON_LIBRARY OR NOT CJSON_INCLUDE_DIR)
  convoy_require(FALSE "cJSON" libcjson-dev cjson-devel)
endif()
add_library(cJSON::cJSON UNKNOWN IMPORTED)
set_target_properties(cJSON::cJSON PROPERTIES
  IMPORTED_LOCATION ${CJSON_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${CJSON_INCLUDE_DIR})

find_path(PROTOBUF_C_INCLUDE_DIR protobuf-c/protobuf-c.h)
find_library(PROTOBUF_C_LIBRARY protobuf-c)
if(NOT PROTOBUF_C_LIBRARY OR NOT PROTOBUF_C_INCLUDE_DIR)
  convoy_require(FALSE "protobuf-c" libprotobuf-c-dev protobuf-c-devel)
endif()
find_program(PROTOC_C NAMES protoc-c protoc NAMES_PER_DIR) # the second runs protobuf-c's plug-in
find_program(PROTOC_C_PLUGIN protoc-gen-c)
if(NOT PROTOC_C OR NOT PROTOC_C_PLUGIN)
  convoy_require(FALSE "protobuf-c's compiler" protobuf-c-compiler protobuf-c-compiler)
endif()

if(CONVOY_PYTHON)
  find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
  convoy_require(Python_FOUND "the headers of Python 3.10 or later" python3-dev python3-devel)
endif()

if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "Convoy cannot be built without ${missing}.\n"
                      "  Debian and Ubuntu: apt-get install${debian_packages}\n"
                      "  Fedora: dnf install${fedora_packages}\n")
endif()

# Only libconvoy_mpi and the module of `convoy tune --mpi` are linked with MPI.
if(CONVOY_MPI)
  find_package(MPI QUIET COMPONENTS C)
  if(NOT CONVOY_MPI STREQUAL "AUTO" AND NOT MPI_C_FOUND)
    message(FATAL_ERROR "CONVOY_MPI is on, but MPI was not found. On Debian or Ubuntu, install libopenmpi-dev.")
  elseif(NOT MPI_C_FOUND)
    message(STATUS "MPI was not found, so libconvoy_mpi is not built (on Debian: libopenmpi-dev)")
  endif()
endif()
