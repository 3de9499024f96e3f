add_executable(convoy_cli command.c find.c job.c main.c measure.c options.c problems.c run.c solvers.c)
target_sources(convoy_cli PRIVATE doctor/command.c doctor/devices.c doctor/findings.c doctor/network.c)
target_sources(convoy_cli PRIVATE
  db/scan.c db/command.c db/export.c db/import.c db/list.c db/prune.c db/stats.c)
target_sources(convoy_cli PRIVATE
  tune/cluster.c tune/command.c tune/item.c
  tune/schedule.c tune/session.c tune/summary.c tune/worker.c
  tune/report/charts.c tune/report/html.c tune/report/report.c)
target_sources(convoy_cli PRIVATE
  onnx/evaluate.c onnx/file.c onnx/infer.c onnx/layers.c onnx/prepare.c onnx/selection.c onnx/shapes.c format.pb-c.c)
add_custom_command(
  OUTPUT format.pb-c.c format.pb-c.h
  COMMAND ${PROTOC_C} --c_out=. --proto_path=${CMAKE_CURRENT_SOURCE_DIR}/onnx format.proto
  DEPENDS onnx/format.proto
  VERBATIM)
add_custom_target(convoy_onnx_format DEPENDS format.pb-c.h) # the linter needs the header too
add_dependencies(convoy_cli convoy_onnx_format)
target_include_directories(convoy_cli SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROTOBUF_C_INCLUDE_DIR})
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
convoy_embed(convoy_cli tune/report/report.css report_style)
target_link_libraries(convoy_cli PRIVATE convoy_onnx convoy_frontend ${PROTOBUF_C_LIBRARY})
set_target_properties(convoy_cli PROPERTIES OUTPUT_NAME convoy RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(GNUInstallDirs)
install(TARGETS convoy_cli)
install(FILES ${PROJECT_SOURCE_DIR}/doc/convoy.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

# The program finds the module from its own place, so that the prefix can be moved.
file(RELATIVE_PATH module_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/convoy)
set_source_files_properties(tune/cluster.c PROPERTIES COMPILE_DEFINITIONS MPI_MODULE_FOLDER="${module_folder}")
if(TARGET convoy_mpi)
  add_library(convoy_tune_mpi MODULE tune/mpi_module.c)
  target_link_libraries(convoy_tune_mpi PRIVATE convoy_mpi_transport MPI::MPI_C)
  set_target_properties(convoy_tune_mpi PROPERTIES PREFIX "" OUTPUT_NAME convoy-tune-mpi
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(convoy_cli convoy_tune_mpi)
  install(TARGETS convoy_tune_mpi DESTINATION ${CMAKE_INSTALL_LIBDIR}/convoy)
endif()
