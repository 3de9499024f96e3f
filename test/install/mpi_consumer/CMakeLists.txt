# A user's project that runs on MPI.
cmake_minimum_required(VERSION 3.18)
project(mpi_consumer LANGUAGES C)

find_package(convoy REQUIRED COMPONENTS mpi)

add_executable(train ${EXAMPLE})
target_link_libraries(train PRIVATE convoy::mpi m)
