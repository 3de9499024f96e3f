# libconvoy_mpi, if there is an MPI to build it for.
if(NOT MPI_C_FOUND)
  return()
endif()

add_library(convoy_mpi_transport OBJECT transport.c)
target_link_libraries(convoy_mpi_transport PRIVATE MPI::MPI_C)

add_library(convoy_mpi SHARED join.c)
add_library(convoy::mpi ALIAS convoy_mpi)
target_link_libraries(convoy_mpi PUBLIC convoy_shared MPI::MPI_C PRIVATE convoy_mpi_transport)
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/convoy_mpi.map)
target_link_options(convoy_mpi PRIVATE LINKER:--version-script=${version_script})
set_target_properties(convoy_mpi PROPERTIES
  EXPORT_NAME mpi VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${version_script}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)

# An export of its own, so that only those who ask for the component need MPI.
install(TARGETS convoy_mpi EXPORT convoy_mpi)
install(EXPORT convoy_mpi NAMESPACE convoy:: FILE convoy-mpi-targets.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_SOURCE_DIR}/include/convoy_mpi.h TYPE INCLUDE)
