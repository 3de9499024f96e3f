# The extension module, and what a wheel holds besides the Python sources. pyproject.toml installs the component
# `wheel` alone. The module uses the stable ABI, so it needs Python's headers and no library of Python's.

add_library(convoy_python MODULE
  native/calls.c native/changes.c native/dlpack.c native/fields.c native/graphs.c native/hooks.c native/module.c)
target_compile_definitions(convoy_python PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(convoy_python PRIVATE convoy_shared Python::Module)
set_target_properties(convoy_python PROPERTIES
  OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so INSTALL_RPATH $ORIGIN/lib)

if(SKBUILD)
  install(TARGETS convoy_python LIBRARY DESTINATION convoy COMPONENT wheel)
  # A wheel cannot hold links, so the library's one file takes the name that the loader looks for.
  install(PROGRAMS $<TARGET_FILE:convoy_shared> DESTINATION convoy/lib RENAME libconvoy.so.0 COMPONENT wheel)
  install(FILES ${PROJECT_SOURCE_DIR}/include/convoy.h ${PROJECT_SOURCE_DIR}/include/convoy_graph.h
    DESTINATION convoy/include COMPONENT wheel)
  set_target_properties(convoy_shared PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  set_target_properties(convoy_cli PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../lib)
  install(PROGRAMS $<TARGET_FILE:convoy_cli> DESTINATION convoy/bin COMPONENT wheel)
  install(PROGRAMS bin/convoy DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  if(CONVOY_WHEEL_EXTRAS) # from scripts/build-wheel
    install(DIRECTORY ${CONVOY_WHEEL_EXTRAS}/ DESTINATION convoy USE_SOURCE_PERMISSIONS COMPONENT wheel)
  endif()
endif()
