# libconvoy.so and libconvoy.a, made from convoy_internal's objects, and what lets other builds find them.
include(CMakePackageConfigHelpers)

# Hidden visibility means nothing in an archive, where a name such as plan_run would clash with the user's. So
# the objects are merged into one, in which all but the API is made local.
set(merged ${PROJECT_BINARY_DIR}/convoy.o)
add_custom_command(
  OUTPUT ${merged}
  COMMAND ${CMAKE_LINKER} -r -o ${merged} --whole-archive $<TARGET_FILE:convoy_internal>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --keep-global-symbol=convoy_* ${merged}
  DEPENDS convoy_internal
  COMMENT "Merging the library's objects"
  VERBATIM)
add_custom_target(convoy_merged DEPENDS ${merged}) # so that the two libraries do not race to make it

# What the library needs, as plain linker flags. Imported targets would make every user of the package find
# SQLite's headers and enable C, even one who links the shared library from C++.
set(needed "")
foreach(library IN LISTS OpenMP_C_LIBRARIES SQLite3_LIBRARIES)
  get_filename_component(folder ${library} DIRECTORY)
  get_filename_component(name ${library} NAME_WE)
  if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    list(APPEND needed -L${folder})
  endif()
  string(REGEX REPLACE "^lib" "-l" flag ${name})
  list(APPEND needed ${flag})
endforeach()
list(APPEND needed -lpthread -ldl -lm)
list(REMOVE_DUPLICATES needed)

add_library(convoy_shared SHARED ${merged})
add_library(convoy_static STATIC ${merged})
foreach(library convoy_shared convoy_static)
  add_dependencies(${library} convoy_merged)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME convoy LINKER_LANGUAGE C)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
target_link_libraries(convoy_static INTERFACE ${needed})
target_link_libraries(convoy_shared PRIVATE ${needed})
add_library(convoy::convoy ALIAS convoy_shared)
add_library(convoy::convoy_static ALIAS convoy_static)

# The ABI only grows, so the SONAME does not follow the version. The library is never unloaded, because
# OpenMP's idle threads would be left running code that is gone.
set(version_script ${CMAKE_CURRENT_LIST_DIR}/convoy.map)
set_target_properties(convoy_shared PROPERTIES
  EXPORT_NAME convoy VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${version_script})
target_link_options(convoy_shared PRIVATE LINKER:--version-script=${version_script} LINKER:-z,nodelete)
if(NOT CONVOY_SANITIZE) # clang leaves a sanitizer's runtime to the program
  target_link_options(convoy_shared PRIVATE LINKER:--no-undefined)
endif()

install(TARGETS convoy_shared convoy_static EXPORT convoy)
install(FILES ${PROJECT_SOURCE_DIR}/include/convoy.h ${PROJECT_SOURCE_DIR}/include/convoy_group.h TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/include/convoy_graph.h ${PROJECT_SOURCE_DIR}/include/convoy_ranks.h TYPE INCLUDE)

# Under these lower-case names, the package answers to find_package(Convoy) too.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/convoy)
write_basic_package_version_file(convoy-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT convoy NAMESPACE convoy:: FILE convoy-targets.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_LIST_DIR}/convoy-config.cmake ${PROJECT_BINARY_DIR}/convoy-config-version.cmake
  DESTINATION ${package_folder})

# The paths in convoy.pc start from its own folder, since the prefix may be chosen as late as the install.
file(RELATIVE_PATH pc_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN needed " " pc_private_libraries)
configure_file(${CMAKE_CURRENT_LIST_DIR}/convoy.pc.in convoy.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/convoy.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
