convoy_add_test(find/check)

convoy_add_test(find/optional)
target_link_options(test_find_optional PRIVATE LINKER:--wrap=dlopen)

# These run on scripted solvers and a scripted clock: see script.h.
add_library(find_script OBJECT script.c)
target_link_libraries(find_script PUBLIC test_support)
target_link_options(find_script INTERFACE LINKER:--wrap=solver_table,--wrap=solver_named,--wrap=clock_gettime
  LINKER:--wrap=load_preemptions,--wrap=load_waited_seconds,--wrap=nanosleep)
foreach(name cache candidates modes neighbours race records tune)
  convoy_add_test(find/${name})
  target_link_libraries(test_find_${name} PRIVATE find_script)
endforeach()
