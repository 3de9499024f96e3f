# Defines convoy::convoy, the shared library, and convoy::convoy_static. The component `mpi` adds convoy::mpi.
include("${CMAKE_CURRENT_LIST_DIR}/convoy-targets.cmake")

if("mpi" IN_LIST ${CMAKE_FIND_PACKAGE_NAME}_FIND_COMPONENTS)
  find_package(MPI QUIET COMPONENTS C)
  if(MPI_C_FOUND AND EXISTS "${CMAKE_CURRENT_LIST_DIR}/convoy-mpi-targets.cmake")
    include("${CMAKE_CURRENT_LIST_DIR}/convoy-mpi-targets.cmake")
    set(${CMAKE_FIND_PACKAGE_NAME}_mpi_FOUND TRUE)
  elseif(${CMAKE_FIND_PACKAGE_NAME}_FIND_REQUIRED_mpi)
    set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE)
    set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE
      "The component mpi needs MPI for C, both here and where Convoy was built.")
  endif()
endif()
