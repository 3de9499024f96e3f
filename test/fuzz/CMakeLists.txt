# Only scripts/fuzz links the targets. Any other build shows them to the compiler's warnings and to the linter.
add_library(fuzz_support STATIC fuzz.c round_trip.c)
target_link_libraries(fuzz_support PUBLIC test_support convoy_frontend)

set(import_sources db/scan.c db/export.c db/import.c)
list(TRANSFORM import_sources PREPEND ${PROJECT_SOURCE_DIR}/cli/)

foreach(name driver_lines import problem stored)
  if(CONVOY_SANITIZE MATCHES fuzzer-no-link)
    add_executable(fuzz_${name} ${name}.c ${${name}_sources})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${name}.c)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support solver_harness)
endforeach()
add_dependencies(fuzz_problem stand_ins)
