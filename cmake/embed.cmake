# Embeds a text file in the library as a C string.
#
# convoy_embed(<target> <file> <symbol>) gives the target `const char <symbol>[]`, generated in the build folder
# whenever the file changes. The generator is this same file, run as a script.

if(CMAKE_SCRIPT_MODE_FILE)
  # As characters, since C promises string literals of only 4095.
  file(READ "${INPUT}" bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," characters "${bytes}")
  string(REPLACE "'\\x0a'," "'\\n',\n" characters "${characters}")
  file(WRITE "${OUTPUT}" "extern const char ${SYMBOL}[];\nconst char ${SYMBOL}[] = {\n${characters}0};\n")
  return()
endif()

function(convoy_embed target file symbol)
  get_filename_component(input "${file}" ABSOLUTE)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=${input}" "-DOUTPUT=${output}" "-DSYMBOL=${symbol}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS "${input}" "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    VERBATIM)
  # A generated file is known only to the targets of its own folder, and <target> may be another's.
  add_library(${symbol} OBJECT "${output}")
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${symbol}>)
endfunction()
