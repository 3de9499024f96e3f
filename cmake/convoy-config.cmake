# Defines convoy::convoy, the shared library, and convoy::convoy_static.
include("${CMAKE_CURRENT_LIST_DIR}/convoy-targets.cmake")
