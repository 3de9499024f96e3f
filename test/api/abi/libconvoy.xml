<abi-corpus version='2.1'>
  <elf-function-symbols>
    <elf-symbol name='convoy_buffer_commit' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_buffer_create' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_buffer_destroy' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_buffer_read' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_buffer_version' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_buffer_write' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_context_counters' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_context_create' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_context_destroy' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_context_device' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_context_find_mode' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_convolve' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_add' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_check_node' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_create' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_destroy' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_finish' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_plan_create' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_plan_destroy' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_plan_output' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_plan_run' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_plan_step' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_plan_step_count' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_plan_workspace_size' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_graph_set_constant' version='CONVOY_0.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_group_create' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_group_destroy' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_group_plan_create' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_group_plan_destroy' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_group_plan_run' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_group_share' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_group_traffic' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_last_error' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_plan_candidate' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_plan_candidate_count' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_plan_create' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_plan_decline' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_plan_decline_count' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_plan_destroy' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_plan_pack_filter' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_plan_packed_filter_id' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_plan_packed_filter_size' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_plan_run' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_plan_solver' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_plan_workspace_size' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_problem_output_size' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_ranks_all_reduce' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_ranks_barrier' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_ranks_broadcast' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_ranks_count' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_ranks_index' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_ranks_join' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_ranks_leave' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_ranks_plan' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_ranks_poll' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_ranks_test' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_ranks_wait' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_status_name' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='convoy_version' version='CONVOY_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='context.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <type-decl name='double' size-in-bits='64' id='a0eb0f08'/>
    <enum-decl name='convoy_status' id='4871ff4d'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='CONVOY_OK' value='0'/>
      <enumerator name='CONVOY_INVALID' value='1'/>
      <enumerator name='CONVOY_UNSUPPORTED' value='2'/>
      <enumerator name='CONVOY_OUT_OF_MEMORY' value='3'/>
      <enumerator name='CONVOY_DEVICE_FAILURE' value='4'/>
    </enum-decl>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <class-decl name='convoy_context_options' size-in-bits='1344' is-struct='yes' visibility='default' id='23dfc82e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='device' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='max_isa' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='solvers' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='cache_dir' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='user_db' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='system_db' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='log' type-id='4fdbd467' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='log_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='log_level' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='608'>
        <var-decl name='threads' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='find_mode' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='672'>
        <var-decl name='deterministic' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='allow_winograd' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='736'>
        <var-decl name='allow_tf32' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='skip_slow_narrow_solvers' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='800'>
        <var-decl name='dynamic_solvers_only' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='allocate' type-id='5f8ac4b6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='release' type-id='9d0f82ce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='allocator_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='parallel_for' type-id='32477f28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='parallel_for_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='find_budget' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='find_enforce' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1248'>
        <var-decl name='reserved' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='log_commands' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='convoy_counters' size-in-bits='448' is-struct='yes' visibility='default' id='179d5f79'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='searches' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='timed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='compiles' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='db_hits' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='plan_cache_hits' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='neighbour_hits' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='95e97e5e' id='33f57a65'/>
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f'/>
    <typedef-decl name='convoy_allocate_hook' type-id='c3d6bc56' id='5f8ac4b6'/>
    <typedef-decl name='convoy_context' type-id='0921722f' id='968433ee'/>
    <typedef-decl name='convoy_context_options' type-id='23dfc82e' id='6a7eadf7'/>
    <typedef-decl name='convoy_counters' type-id='179d5f79' id='6541e5ee'/>
    <typedef-decl name='convoy_log_hook' type-id='03e976a4' id='4fdbd467'/>
    <typedef-decl name='convoy_parallel_for' type-id='21094ba1' id='32477f28'/>
    <typedef-decl name='convoy_release_hook' type-id='58c2ecf2' id='9d0f82ce'/>
    <typedef-decl name='convoy_status' type-id='4871ff4d' id='356f5951'/>
    <typedef-decl name='convoy_task' type-id='1ed1e4cd' id='f34cafae'/>
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b'/>
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <qualified-type-def type-id='968433ee' const='yes' id='9b3df47e'/>
    <pointer-type-def type-id='9b3df47e' size-in-bits='64' id='b687a03c'/>
    <qualified-type-def type-id='6a7eadf7' const='yes' id='5de5fa47'/>
    <pointer-type-def type-id='5de5fa47' size-in-bits='64' id='3e093997'/>
    <pointer-type-def type-id='968433ee' size-in-bits='64' id='17deefb7'/>
    <pointer-type-def type-id='17deefb7' size-in-bits='64' id='30f33427'/>
    <pointer-type-def type-id='6541e5ee' size-in-bits='64' id='0c5e2a81'/>
    <pointer-type-def type-id='2922fb19' size-in-bits='64' id='1ed1e4cd'/>
    <pointer-type-def type-id='60d93f92' size-in-bits='64' id='03e976a4'/>
    <pointer-type-def type-id='2cbe96ed' size-in-bits='64' id='21094ba1'/>
    <pointer-type-def type-id='d3554da0' size-in-bits='64' id='58c2ecf2'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <pointer-type-def type-id='db54b134' size-in-bits='64' id='c3d6bc56'/>
    <type-decl name='void' id='48b5725f'/>
    <class-decl name='convoy_context' is-struct='yes' visibility='default' is-declaration-only='yes' id='0921722f'/>
    <function-decl name='convoy_context_create' mangled-name='convoy_context_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_context_create@@CONVOY_0.1'>
      <parameter type-id='3e093997'/>
      <parameter type-id='30f33427'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_context_destroy' mangled-name='convoy_context_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_context_destroy@@CONVOY_0.1'>
      <parameter type-id='17deefb7'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='convoy_context_device' mangled-name='convoy_context_device' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_context_device@@CONVOY_0.1'>
      <parameter type-id='b687a03c'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='convoy_context_find_mode' mangled-name='convoy_context_find_mode' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_context_find_mode@@CONVOY_0.2'>
      <parameter type-id='b687a03c'/>
      <return type-id='3ff5601b'/>
    </function-decl>
    <function-decl name='convoy_context_counters' mangled-name='convoy_context_counters' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_context_counters@@CONVOY_0.1'>
      <parameter type-id='b687a03c'/>
      <parameter type-id='0c5e2a81'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-type size-in-bits='64' id='2922fb19'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='3ff5601b'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='60d93f92'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='80f4b756'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='2cbe96ed'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='f34cafae'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='d3554da0'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='db54b134'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='eaa32e2f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='graph.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='a0eb0f08' size-in-bits='192' id='ea00fd49'>
      <subrange length='3' type-id='f0981eeb' id='56f209d2'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='9da381c4' size-in-bits='192' id='e9ef7fc0'>
      <subrange length='3' type-id='f0981eeb' id='56f209d2'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='9da381c4' size-in-bits='384' id='2de31ed9'>
      <subrange length='6' type-id='f0981eeb' id='52fa524b'/>
    </array-type-def>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
    <class-decl name='convoy_node' size-in-bits='3200' is-struct='yes' visibility='default' id='fda94d88'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='inputs' type-id='1f526493' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='input_count' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='operation' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='dtype' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='activation' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='mode' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='coordinates' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='transposed' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='rounding' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='counts_padding' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='rank' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='values' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='shape' type-id='2de31ed9' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='order' type-id='2de31ed9' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='axis' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='begin' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1472'>
        <var-decl name='end' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1536'>
        <var-decl name='step' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1600'>
        <var-decl name='groups' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1664'>
        <var-decl name='window' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='stride' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2048'>
        <var-decl name='dilation' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2240'>
        <var-decl name='pad_begin' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2432'>
        <var-decl name='pad_end' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2624'>
        <var-decl name='output_padding' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2816'>
        <var-decl name='scales' type-id='ea00fd49' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3008'>
        <var-decl name='alpha' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3072'>
        <var-decl name='beta' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3136'>
        <var-decl name='epsilon' type-id='a0eb0f08' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2'/>
    <typedef-decl name='convoy_graph' type-id='3a0a4c80' id='a4565e95'/>
    <typedef-decl name='convoy_node' type-id='fda94d88' id='b6e5dda7'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <qualified-type-def type-id='b6e5dda7' const='yes' id='a54d1437'/>
    <pointer-type-def type-id='a54d1437' size-in-bits='64' id='5556a9a7'/>
    <qualified-type-def type-id='3ff5601b' const='yes' id='922df12b'/>
    <pointer-type-def type-id='922df12b' size-in-bits='64' id='1f526493'/>
    <pointer-type-def type-id='a4565e95' size-in-bits='64' id='072bdeb6'/>
    <pointer-type-def type-id='072bdeb6' size-in-bits='64' id='e60f6f94'/>
    <pointer-type-def type-id='3ff5601b' size-in-bits='64' id='4aafb922'/>
    <class-decl name='convoy_graph' is-struct='yes' visibility='default' is-declaration-only='yes' id='3a0a4c80'/>
    <function-decl name='convoy_graph_check_node' mangled-name='convoy_graph_check_node' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_check_node@@CONVOY_0.2'>
      <parameter type-id='b687a03c'/>
      <parameter type-id='5556a9a7'/>
      <parameter type-id='1f526493'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_graph_create' mangled-name='convoy_graph_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_create@@CONVOY_0.2'>
      <parameter type-id='17deefb7'/>
      <parameter type-id='e60f6f94'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_graph_destroy' mangled-name='convoy_graph_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_destroy@@CONVOY_0.2'>
      <parameter type-id='072bdeb6'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='convoy_graph_add' mangled-name='convoy_graph_add' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_add@@CONVOY_0.2'>
      <parameter type-id='072bdeb6'/>
      <parameter type-id='5556a9a7'/>
      <parameter type-id='4aafb922'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_graph_finish' mangled-name='convoy_graph_finish' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_finish@@CONVOY_0.2'>
      <parameter type-id='072bdeb6'/>
      <parameter type-id='1f526493'/>
      <parameter type-id='3ff5601b'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_graph_set_constant' mangled-name='convoy_graph_set_constant' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_set_constant@@CONVOY_0.2'>
      <parameter type-id='072bdeb6'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='356f5951'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='graph_plan.c' language='LANG_C11'>
    <class-decl name='convoy_graph_args' size-in-bits='640' is-struct='yes' visibility='default' id='b282dc24'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='inputs' type-id='7acd98a2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='outputs' type-id='7acd98a2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='workspace' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='workspace_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='parallel_for' type-id='32477f28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='parallel_for_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='threads' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='544'>
        <var-decl name='reserved' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='seconds' type-id='7408d286' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='convoy_plan_options' size-in-bits='512' is-struct='yes' visibility='default' id='c34e9ebe'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='workspace_limit' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='packed_filter_id' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='solver' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='has_workspace_limit' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='constant_filter' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='find_mode' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='deterministic' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='allow_winograd' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='allow_tf32' type-id='3ff5601b' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='convoy_step' size-in-bits='256' is-struct='yes' visibility='default' id='9cdc91de'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='solver' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='nodes' type-id='1f526493' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='node_count' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='convolutions' type-id='3ff5601b' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='convoy_tensor' size-in-bits='896' is-struct='yes' visibility='default' id='d690d9c5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='rank' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='layout' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='shape' type-id='2de31ed9' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='strides' type-id='2de31ed9' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='convoy_graph_args' type-id='b282dc24' id='e0183077'/>
    <typedef-decl name='convoy_graph_plan' type-id='ab0fb3ba' id='80580725'/>
    <typedef-decl name='convoy_plan_options' type-id='c34e9ebe' id='6d1a783d'/>
    <typedef-decl name='convoy_step' type-id='9cdc91de' id='8b86ab55'/>
    <typedef-decl name='convoy_tensor' type-id='d690d9c5' id='a2cb2dce'/>
    <qualified-type-def type-id='e0183077' const='yes' id='c973aee7'/>
    <pointer-type-def type-id='c973aee7' size-in-bits='64' id='ee1c2cb7'/>
    <qualified-type-def type-id='80580725' const='yes' id='bd2e2975'/>
    <pointer-type-def type-id='bd2e2975' size-in-bits='64' id='2eab208d'/>
    <qualified-type-def type-id='6d1a783d' const='yes' id='21bd7f6d'/>
    <pointer-type-def type-id='21bd7f6d' size-in-bits='64' id='644f5cc5'/>
    <qualified-type-def type-id='a2cb2dce' const='yes' id='eda6127e'/>
    <pointer-type-def type-id='eda6127e' size-in-bits='64' id='706eda3c'/>
    <pointer-type-def type-id='80580725' size-in-bits='64' id='dcb04328'/>
    <pointer-type-def type-id='dcb04328' size-in-bits='64' id='6b797c26'/>
    <pointer-type-def type-id='8b86ab55' size-in-bits='64' id='8f765bd4'/>
    <pointer-type-def type-id='a2cb2dce' size-in-bits='64' id='4c5165d5'/>
    <pointer-type-def type-id='a0eb0f08' size-in-bits='64' id='7408d286'/>
    <qualified-type-def type-id='eaa32e2f' const='yes' id='83be723c'/>
    <pointer-type-def type-id='83be723c' size-in-bits='64' id='7acd98a2'/>
    <class-decl name='convoy_graph_plan' is-struct='yes' visibility='default' is-declaration-only='yes' id='ab0fb3ba'/>
    <function-decl name='convoy_graph_plan_create' mangled-name='convoy_graph_plan_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_plan_create@@CONVOY_0.2'>
      <parameter type-id='072bdeb6'/>
      <parameter type-id='706eda3c'/>
      <parameter type-id='706eda3c'/>
      <parameter type-id='644f5cc5'/>
      <parameter type-id='6b797c26'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_graph_plan_destroy' mangled-name='convoy_graph_plan_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_plan_destroy@@CONVOY_0.2'>
      <parameter type-id='dcb04328'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='convoy_graph_plan_output' mangled-name='convoy_graph_plan_output' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_plan_output@@CONVOY_0.2'>
      <parameter type-id='2eab208d'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='4c5165d5'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_graph_plan_workspace_size' mangled-name='convoy_graph_plan_workspace_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_plan_workspace_size@@CONVOY_0.2'>
      <parameter type-id='2eab208d'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='convoy_graph_plan_step_count' mangled-name='convoy_graph_plan_step_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_plan_step_count@@CONVOY_0.2'>
      <parameter type-id='2eab208d'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='convoy_graph_plan_step' mangled-name='convoy_graph_plan_step' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_plan_step@@CONVOY_0.2'>
      <parameter type-id='2eab208d'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='8f765bd4'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_graph_plan_run' mangled-name='convoy_graph_plan_run' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_graph_plan_run@@CONVOY_0.2'>
      <parameter type-id='2eab208d'/>
      <parameter type-id='ee1c2cb7'/>
      <return type-id='356f5951'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='group.c' language='LANG_C11'>
    <class-decl name='convoy_group_options' size-in-bits='128' is-struct='yes' visibility='default' id='73d42c5e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='streams' type-id='7acd98a2' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='convoy_traffic' size-in-bits='384' is-struct='yes' visibility='default' id='2a0aa8e5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='uploaded_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='downloaded_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='copied_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='detoured_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='nccl_sums' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='convoy_buffer' type-id='edd90926' id='e5d3c99d'/>
    <typedef-decl name='convoy_group' type-id='706e381f' id='6e078dae'/>
    <typedef-decl name='convoy_group_options' type-id='73d42c5e' id='db662cb7'/>
    <typedef-decl name='convoy_traffic' type-id='2a0aa8e5' id='dd821d84'/>
    <qualified-type-def type-id='e5d3c99d' const='yes' id='5888b22d'/>
    <pointer-type-def type-id='5888b22d' size-in-bits='64' id='66304105'/>
    <qualified-type-def type-id='6e078dae' const='yes' id='70136d3e'/>
    <pointer-type-def type-id='70136d3e' size-in-bits='64' id='8294b67c'/>
    <qualified-type-def type-id='db662cb7' const='yes' id='923aee07'/>
    <pointer-type-def type-id='923aee07' size-in-bits='64' id='5fc4f0d7'/>
    <pointer-type-def type-id='e5d3c99d' size-in-bits='64' id='ab2bfe5c'/>
    <pointer-type-def type-id='ab2bfe5c' size-in-bits='64' id='ec4193c2'/>
    <qualified-type-def type-id='17deefb7' const='yes' id='e7cf27e4'/>
    <pointer-type-def type-id='e7cf27e4' size-in-bits='64' id='b91ba94a'/>
    <pointer-type-def type-id='6e078dae' size-in-bits='64' id='dfdd0667'/>
    <pointer-type-def type-id='dfdd0667' size-in-bits='64' id='b5f0eb37'/>
    <pointer-type-def type-id='dd821d84' size-in-bits='64' id='7c72f3b5'/>
    <pointer-type-def type-id='9da381c4' size-in-bits='64' id='cb785ebf'/>
    <pointer-type-def type-id='eaa32e2f' size-in-bits='64' id='63e171df'/>
    <class-decl name='convoy_buffer' is-struct='yes' visibility='default' is-declaration-only='yes' id='edd90926'/>
    <class-decl name='convoy_group' is-struct='yes' visibility='default' is-declaration-only='yes' id='706e381f'/>
    <function-decl name='convoy_group_create' mangled-name='convoy_group_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_group_create@@CONVOY_0.1'>
      <parameter type-id='b91ba94a'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='5fc4f0d7'/>
      <parameter type-id='b5f0eb37'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_group_destroy' mangled-name='convoy_group_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_group_destroy@@CONVOY_0.1'>
      <parameter type-id='dfdd0667'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='convoy_group_share' mangled-name='convoy_group_share' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_group_share@@CONVOY_0.1'>
      <parameter type-id='8294b67c'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='cb785ebf'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_group_traffic' mangled-name='convoy_group_traffic' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_group_traffic@@CONVOY_0.1'>
      <parameter type-id='8294b67c'/>
      <parameter type-id='7c72f3b5'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_buffer_create' mangled-name='convoy_buffer_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_buffer_create@@CONVOY_0.1'>
      <parameter type-id='dfdd0667'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='ec4193c2'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_buffer_destroy' mangled-name='convoy_buffer_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_buffer_destroy@@CONVOY_0.1'>
      <parameter type-id='ab2bfe5c'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='convoy_buffer_version' mangled-name='convoy_buffer_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_buffer_version@@CONVOY_0.1'>
      <parameter type-id='66304105'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='convoy_buffer_read' mangled-name='convoy_buffer_read' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_buffer_read@@CONVOY_0.1'>
      <parameter type-id='ab2bfe5c'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='63e171df'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_buffer_write' mangled-name='convoy_buffer_write' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_buffer_write@@CONVOY_0.1'>
      <parameter type-id='ab2bfe5c'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='63e171df'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_buffer_commit' mangled-name='convoy_buffer_commit' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_buffer_commit@@CONVOY_0.1'>
      <parameter type-id='ab2bfe5c'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='356f5951'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='group_plan.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='9da381c4' size-in-bits='320' id='2de0e042'>
      <subrange length='5' type-id='f0981eeb' id='53010e10'/>
    </array-type-def>
    <class-decl name='convoy_group_args' size-in-bits='704' is-struct='yes' visibility='default' id='692802bd'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='x' type-id='ab2bfe5c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='w' type-id='ab2bfe5c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='dy' type-id='ab2bfe5c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='bias' type-id='ab2bfe5c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='scale' type-id='ab2bfe5c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='residual' type-id='ab2bfe5c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='w_zero' type-id='ab2bfe5c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='out' type-id='ab2bfe5c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='bias_gradient' type-id='ab2bfe5c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='x_zero' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='672'>
        <var-decl name='y_zero' type-id='3ff5601b' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='convoy_problem' size-in-bits='3200' is-struct='yes' visibility='default' id='d4ab280b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='pass' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='dtype' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='spatial_rank' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='transposed' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='batch' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='in_channels' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='out_channels' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='groups' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='in_size' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='filter_size' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='stride' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='dilation' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='pad_begin' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='pad_end' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1600'>
        <var-decl name='output_padding' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1792'>
        <var-decl name='x_strides' type-id='2de0e042' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2112'>
        <var-decl name='w_strides' type-id='2de0e042' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2432'>
        <var-decl name='y_strides' type-id='2de0e042' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2752'>
        <var-decl name='x_layout' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2784'>
        <var-decl name='w_layout' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2816'>
        <var-decl name='y_layout' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2848'>
        <var-decl name='has_bias' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2880'>
        <var-decl name='activation' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2912'>
        <var-decl name='has_scale' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2944'>
        <var-decl name='has_residual' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2976'>
        <var-decl name='x_dtype' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3008'>
        <var-decl name='w_dtype' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3040'>
        <var-decl name='y_dtype' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3072'>
        <var-decl name='bias_dtype' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3104'>
        <var-decl name='has_w_zero' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='3136'>
        <var-decl name='leaky_slope' type-id='a0eb0f08' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='convoy_group_args' type-id='692802bd' id='de5302b6'/>
    <typedef-decl name='convoy_group_plan' type-id='a62fca73' id='3a12fd1c'/>
    <typedef-decl name='convoy_problem' type-id='d4ab280b' id='cae2ef4e'/>
    <qualified-type-def type-id='de5302b6' const='yes' id='ec1ed006'/>
    <pointer-type-def type-id='ec1ed006' size-in-bits='64' id='e081b544'/>
    <qualified-type-def type-id='cae2ef4e' const='yes' id='ee012afe'/>
    <pointer-type-def type-id='ee012afe' size-in-bits='64' id='7fd66bbc'/>
    <pointer-type-def type-id='3a12fd1c' size-in-bits='64' id='495e1973'/>
    <pointer-type-def type-id='495e1973' size-in-bits='64' id='d821e71b'/>
    <class-decl name='convoy_group_plan' is-struct='yes' visibility='default' is-declaration-only='yes' id='a62fca73'/>
    <function-decl name='convoy_group_plan_create' mangled-name='convoy_group_plan_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_group_plan_create@@CONVOY_0.1'>
      <parameter type-id='dfdd0667'/>
      <parameter type-id='7fd66bbc'/>
      <parameter type-id='644f5cc5'/>
      <parameter type-id='d821e71b'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_group_plan_destroy' mangled-name='convoy_group_plan_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_group_plan_destroy@@CONVOY_0.1'>
      <parameter type-id='495e1973'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='convoy_group_plan_run' mangled-name='convoy_group_plan_run' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_group_plan_run@@CONVOY_0.1'>
      <parameter type-id='495e1973'/>
      <parameter type-id='e081b544'/>
      <return type-id='356f5951'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='plan.c' language='LANG_C11'>
    <class-decl name='convoy_candidate' size-in-bits='384' is-struct='yes' visibility='default' id='f4957dc9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='solver' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='configuration' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='workspace_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='origin' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='reserved' type-id='3ff5601b' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='convoy_decline' size-in-bits='192' is-struct='yes' visibility='default' id='40b5b40e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='solver' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='reason' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='convoy_candidate' type-id='f4957dc9' id='b2cf6f28'/>
    <typedef-decl name='convoy_decline' type-id='40b5b40e' id='5c7ffc77'/>
    <typedef-decl name='convoy_plan' type-id='67b365bf' id='6c42bae0'/>
    <qualified-type-def type-id='6c42bae0' const='yes' id='c87bb4d0'/>
    <pointer-type-def type-id='c87bb4d0' size-in-bits='64' id='94bde58e'/>
    <pointer-type-def type-id='b2cf6f28' size-in-bits='64' id='aff02aa1'/>
    <pointer-type-def type-id='5c7ffc77' size-in-bits='64' id='b6ca8ec4'/>
    <pointer-type-def type-id='6c42bae0' size-in-bits='64' id='be93e707'/>
    <pointer-type-def type-id='be93e707' size-in-bits='64' id='2fd4ebd7'/>
    <class-decl name='convoy_plan' is-struct='yes' visibility='default' is-declaration-only='yes' id='67b365bf'/>
    <function-decl name='convoy_problem_output_size' mangled-name='convoy_problem_output_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_problem_output_size@@CONVOY_0.1'>
      <parameter type-id='7fd66bbc'/>
      <parameter type-id='cb785ebf'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_plan_create' mangled-name='convoy_plan_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_plan_create@@CONVOY_0.1'>
      <parameter type-id='17deefb7'/>
      <parameter type-id='7fd66bbc'/>
      <parameter type-id='644f5cc5'/>
      <parameter type-id='2fd4ebd7'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_plan_destroy' mangled-name='convoy_plan_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_plan_destroy@@CONVOY_0.1'>
      <parameter type-id='be93e707'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='convoy_plan_solver' mangled-name='convoy_plan_solver' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_plan_solver@@CONVOY_0.1'>
      <parameter type-id='94bde58e'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='convoy_plan_workspace_size' mangled-name='convoy_plan_workspace_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_plan_workspace_size@@CONVOY_0.1'>
      <parameter type-id='94bde58e'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='convoy_plan_packed_filter_size' mangled-name='convoy_plan_packed_filter_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_plan_packed_filter_size@@CONVOY_0.1'>
      <parameter type-id='94bde58e'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='convoy_plan_packed_filter_id' mangled-name='convoy_plan_packed_filter_id' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_plan_packed_filter_id@@CONVOY_0.1'>
      <parameter type-id='94bde58e'/>
      <return type-id='9c313c2d'/>
    </function-decl>
    <function-decl name='convoy_plan_candidate_count' mangled-name='convoy_plan_candidate_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_plan_candidate_count@@CONVOY_0.1'>
      <parameter type-id='94bde58e'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='convoy_plan_candidate' mangled-name='convoy_plan_candidate' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_plan_candidate@@CONVOY_0.1'>
      <parameter type-id='94bde58e'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='aff02aa1'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_plan_decline_count' mangled-name='convoy_plan_decline_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_plan_decline_count@@CONVOY_0.1'>
      <parameter type-id='94bde58e'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='convoy_plan_decline' mangled-name='convoy_plan_decline' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_plan_decline@@CONVOY_0.1'>
      <parameter type-id='94bde58e'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b6ca8ec4'/>
      <return type-id='356f5951'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='ranks.c' language='LANG_C11'>
    <class-decl name='convoy_ranks_options' size-in-bits='192' is-struct='yes' visibility='default' id='c9daa8ea'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='stall_seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='timeout_seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='convoy_transport' size-in-bits='576' is-struct='yes' visibility='default' id='62a5e3a9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='open' type-id='5ff26d15' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='close' type-id='1ed1e4cd' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='send' type-id='b060e784' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='receive' type-id='0925850a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='start_sum' type-id='fbcd2597' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='start_broadcast' type-id='fbcd2597' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='test' type-id='3b70d372' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='convoy_values' size-in-bits='320' is-struct='yes' visibility='default' id='330eb522'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='count' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='dtype' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='on_device' type-id='3ff5601b' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='convoy_operation' type-id='1c2a3e95' id='c1ec39d4'/>
    <typedef-decl name='convoy_ranks' type-id='5f0e7ba3' id='4cd7a622'/>
    <typedef-decl name='convoy_ranks_options' type-id='c9daa8ea' id='997ee513'/>
    <typedef-decl name='convoy_transport' type-id='62a5e3a9' id='785ffd24'/>
    <typedef-decl name='convoy_values' type-id='330eb522' id='2a293e1d'/>
    <pointer-type-def type-id='d0646290' size-in-bits='64' id='3b70d372'/>
    <pointer-type-def type-id='98df0f29' size-in-bits='64' id='5ff26d15'/>
    <pointer-type-def type-id='ec24f7e0' size-in-bits='64' id='0925850a'/>
    <pointer-type-def type-id='c24cfdd2' size-in-bits='64' id='b060e784'/>
    <pointer-type-def type-id='2dc5654b' size-in-bits='64' id='fbcd2597'/>
    <qualified-type-def type-id='7fd66bbc' const='yes' id='5a00c7a7'/>
    <pointer-type-def type-id='5a00c7a7' size-in-bits='64' id='3c3a22f7'/>
    <qualified-type-def type-id='4cd7a622' const='yes' id='966078d2'/>
    <pointer-type-def type-id='966078d2' size-in-bits='64' id='b1de6e68'/>
    <qualified-type-def type-id='997ee513' const='yes' id='03408dc3'/>
    <pointer-type-def type-id='03408dc3' size-in-bits='64' id='079f65cb'/>
    <qualified-type-def type-id='785ffd24' const='yes' id='72f5c294'/>
    <pointer-type-def type-id='72f5c294' size-in-bits='64' id='b6e1911a'/>
    <qualified-type-def type-id='2a293e1d' const='yes' id='8e50d7cd'/>
    <pointer-type-def type-id='8e50d7cd' size-in-bits='64' id='f043e0a5'/>
    <pointer-type-def type-id='c1ec39d4' size-in-bits='64' id='e1ea7bf5'/>
    <pointer-type-def type-id='e1ea7bf5' size-in-bits='64' id='8321000d'/>
    <pointer-type-def type-id='4cd7a622' size-in-bits='64' id='57f4e493'/>
    <pointer-type-def type-id='57f4e493' size-in-bits='64' id='2f840f3b'/>
    <pointer-type-def type-id='b59d7dce' size-in-bits='64' id='78c01427'/>
    <class-decl name='convoy_operation' is-struct='yes' visibility='default' is-declaration-only='yes' id='1c2a3e95'/>
    <class-decl name='convoy_ranks' is-struct='yes' visibility='default' is-declaration-only='yes' id='5f0e7ba3'/>
    <function-decl name='convoy_ranks_join' mangled-name='convoy_ranks_join' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_ranks_join@@CONVOY_0.1'>
      <parameter type-id='17deefb7'/>
      <parameter type-id='b6e1911a'/>
      <parameter type-id='079f65cb'/>
      <parameter type-id='2f840f3b'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_ranks_leave' mangled-name='convoy_ranks_leave' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_ranks_leave@@CONVOY_0.1'>
      <parameter type-id='57f4e493'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_ranks_index' mangled-name='convoy_ranks_index' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_ranks_index@@CONVOY_0.1'>
      <parameter type-id='b1de6e68'/>
      <return type-id='3ff5601b'/>
    </function-decl>
    <function-decl name='convoy_ranks_count' mangled-name='convoy_ranks_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_ranks_count@@CONVOY_0.1'>
      <parameter type-id='b1de6e68'/>
      <return type-id='3ff5601b'/>
    </function-decl>
    <function-decl name='convoy_ranks_all_reduce' mangled-name='convoy_ranks_all_reduce' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_ranks_all_reduce@@CONVOY_0.1'>
      <parameter type-id='57f4e493'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='f043e0a5'/>
      <parameter type-id='8321000d'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_ranks_broadcast' mangled-name='convoy_ranks_broadcast' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_ranks_broadcast@@CONVOY_0.1'>
      <parameter type-id='57f4e493'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='f043e0a5'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='8321000d'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_ranks_barrier' mangled-name='convoy_ranks_barrier' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_ranks_barrier@@CONVOY_0.1'>
      <parameter type-id='57f4e493'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='8321000d'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_ranks_poll' mangled-name='convoy_ranks_poll' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_ranks_poll@@CONVOY_0.1'>
      <parameter type-id='57f4e493'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_ranks_test' mangled-name='convoy_ranks_test' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_ranks_test@@CONVOY_0.1'>
      <parameter type-id='57f4e493'/>
      <parameter type-id='e1ea7bf5'/>
      <parameter type-id='4aafb922'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_ranks_wait' mangled-name='convoy_ranks_wait' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_ranks_wait@@CONVOY_0.1'>
      <parameter type-id='57f4e493'/>
      <parameter type-id='e1ea7bf5'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_ranks_plan' mangled-name='convoy_ranks_plan' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_ranks_plan@@CONVOY_0.1'>
      <parameter type-id='57f4e493'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='3c3a22f7'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='644f5cc5'/>
      <parameter type-id='2fd4ebd7'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-type size-in-bits='64' id='c24cfdd2'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='d0646290'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='4aafb922'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='98df0f29'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='4aafb922'/>
      <parameter type-id='4aafb922'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='ec24f7e0'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='4aafb922'/>
      <parameter type-id='63e171df'/>
      <parameter type-id='78c01427'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='2dc5654b'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='3ff5601b'/>
      <return type-id='80f4b756'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='run.c' language='LANG_C11'>
    <class-decl name='convoy_args' size-in-bits='1152' is-struct='yes' visibility='default' id='6e05a361'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='x' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='w' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='packed_w' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='dy' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='bias' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='out' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='bias_gradient' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='workspace' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='workspace_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='stream' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='parallel_for' type-id='32477f28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='parallel_for_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='threads' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='864'>
        <var-decl name='reserved' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='scale' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='residual' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='x_zero' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1056'>
        <var-decl name='y_zero' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='w_zero' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='convoy_args' type-id='6e05a361' id='33ec6722'/>
    <qualified-type-def type-id='33ec6722' const='yes' id='a4de67b2'/>
    <pointer-type-def type-id='a4de67b2' size-in-bits='64' id='221d1448'/>
    <function-decl name='convoy_plan_pack_filter' mangled-name='convoy_plan_pack_filter' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_plan_pack_filter@@CONVOY_0.1'>
      <parameter type-id='94bde58e'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_plan_run' mangled-name='convoy_plan_run' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_plan_run@@CONVOY_0.1'>
      <parameter type-id='94bde58e'/>
      <parameter type-id='221d1448'/>
      <return type-id='356f5951'/>
    </function-decl>
    <function-decl name='convoy_convolve' mangled-name='convoy_convolve' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_convolve@@CONVOY_0.1'>
      <parameter type-id='17deefb7'/>
      <parameter type-id='7fd66bbc'/>
      <parameter type-id='644f5cc5'/>
      <parameter type-id='221d1448'/>
      <return type-id='356f5951'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='status.c' language='LANG_C11'>
    <function-decl name='convoy_version' mangled-name='convoy_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_version@@CONVOY_0.1'>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='convoy_status_name' mangled-name='convoy_status_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_status_name@@CONVOY_0.1'>
      <parameter type-id='356f5951'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='convoy_last_error' mangled-name='convoy_last_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_last_error@@CONVOY_0.1'>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
</abi-corpus>
