# The modulefile, for Environment Modules and Lmod.
set(CONVOY_MODULE_SYSTEM_DB "" CACHE STRING "The modulefile's find-dbs, split by colons")
set(CONVOY_MODULE_NCCL "" CACHE STRING "The modulefile's CONVOY_NCCL, such as require-ofi")
if(NOT CONVOY_MODULE_NCCL MATCHES "^(|auto|off|require|require-ofi)$")
  message(FATAL_ERROR "CONVOY_MODULE_NCCL is ${CONVOY_MODULE_NCCL}, but must be auto, off, require or require-ofi.")
endif()

set(module_folder ${CMAKE_INSTALL_DATADIR}/modulefiles/convoy)
file(RELATIVE_PATH module_prefix ${CMAKE_INSTALL_FULL_DATADIR}/modulefiles/convoy ${CMAKE_INSTALL_PREFIX})
configure_file(${CMAKE_CURRENT_LIST_DIR}/modulefile.in modulefile @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/modulefile DESTINATION ${module_folder} RENAME ${PROJECT_VERSION})
