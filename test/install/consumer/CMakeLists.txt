# A user's project, which knows Convoy only by its installed package.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES C)

find_package(convoy 0.1 REQUIRED)
find_package(Convoy REQUIRED)

add_executable(shared ${EXAMPLE})
target_link_libraries(shared PRIVATE convoy::convoy)

add_executable(static ${EXAMPLE})
target_link_libraries(static PRIVATE convoy::convoy_static)
