# ONNX Runtime's execution provider. It is never unloaded, since Python keeps reading its totals.
add_library(convoy_onnxruntime MODULE
  factory.c plans.c provider.c reader.c region.c runtime.c session.c settings.c threads.c)
target_link_libraries(convoy_onnxruntime PRIVATE convoy_onnx convoy_shared Threads::Threads)
target_link_options(convoy_onnxruntime PRIVATE LINKER:-z,nodelete)
set_target_properties(convoy_onnxruntime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH $ORIGIN)
install(TARGETS convoy_onnxruntime LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
if(SKBUILD)
  install(TARGETS convoy_onnxruntime LIBRARY DESTINATION convoy/lib COMPONENT wheel)
endif()
