include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
convoy_embed(convoy_internal forward.c exact_forward_source)

# Linked into nothing: it shows the kernel to the compiler's warnings and to the linter.
add_library(exact_forward_example OBJECT forward.c)
target_compile_options(exact_forward_example PRIVATE
  -include ${CMAKE_CURRENT_SOURCE_DIR}/example_prelude.h -O0 -fno-sanitize=all)
