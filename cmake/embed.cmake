# Embeds a text file in the library as a C string.
#
# convoy_embed(<target> <file> <symbol> [HEADERS <header>...]) gives the target `const char <symbol>[]`, generated
# in the build folder whenever a file changes. The first #include of each header is replaced by its text, and later
# ones are dropped. The generator is this same file, run as a script.

if(CMAKE_SCRIPT_MODE_FILE)
  cmake_minimum_required(VERSION 3.18)
  file(READ "${INPUT}" text)
  while(HEADERS AND text MATCHES "#include \"([^\"]+)\"\n")
    set(line "${CMAKE_MATCH_0}")
    set(header "${ROOT}/${CMAKE_MATCH_1}")
    if(NOT header IN_LIST HEADERS)
      message(FATAL_ERROR "${INPUT} includes ${header}, which is not among its HEADERS")
    endif()
    file(READ "${header}" included)
    string(FIND "${text}" "${line}" start)
    string(SUBSTRING "${text}" 0 ${start} before)
    string(SUBSTRING "${text}" ${start} -1 after)
    string(REPLACE "${line}" "" after "${after}")
    if(header IN_LIST done)
      set(included "")
    endif()
    list(APPEND done "${header}")
    set(text "${before}${included}${after}")
  endwhile()

  # As characters, since C promises string literals of only 4095.
  string(HEX "${text}" bytes)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," characters "${bytes}")
  string(REPLACE "'\\x0a'," "'\\n',\n" characters "${characters}")
  file(WRITE "${OUTPUT}" "extern const char ${SYMBOL}[];\nconst char ${SYMBOL}[] = {\n${characters}0};\n")
  return()
endif()

function(convoy_embed target file symbol)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" HEADERS)
  list(TRANSFORM arg_HEADERS PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  get_filename_component(input "${file}" ABSOLUTE)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=${input}" "-DOUTPUT=${output}" "-DSYMBOL=${symbol}"
            "-DROOT=${PROJECT_SOURCE_DIR}" "-DHEADERS=${arg_HEADERS}" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS "${input}" ${arg_HEADERS} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    VERBATIM)
  # A generated file is known only to the targets of its own folder, and <target> may be another's.
  add_library(${symbol} OBJECT "${output}")
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${symbol}>)
endfunction()
