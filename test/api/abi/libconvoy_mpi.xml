<abi-corpus version='2.1'>
  <elf-function-symbols>
    <elf-symbol name='convoy_mpi_join' version='CONVOY_MPI_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='join.c' language='LANG_C11'>
    <type-decl name='double' size-in-bits='64' id='a0eb0f08'/>
    <enum-decl name='convoy_status' id='4871ff4d'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='CONVOY_OK' value='0'/>
      <enumerator name='CONVOY_INVALID' value='1'/>
      <enumerator name='CONVOY_UNSUPPORTED' value='2'/>
      <enumerator name='CONVOY_OUT_OF_MEMORY' value='3'/>
      <enumerator name='CONVOY_DEVICE_FAILURE' value='4'/>
    </enum-decl>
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
    <typedef-decl name='MPI_Comm' type-id='ede5c707' id='0013bf71'/>
    <typedef-decl name='convoy_context' type-id='0921722f' id='968433ee'/>
    <typedef-decl name='convoy_ranks' type-id='5f0e7ba3' id='4cd7a622'/>
    <typedef-decl name='convoy_ranks_options' type-id='c9daa8ea' id='997ee513'/>
    <typedef-decl name='convoy_status' type-id='4871ff4d' id='356f5951'/>
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <qualified-type-def type-id='997ee513' const='yes' id='03408dc3'/>
    <pointer-type-def type-id='03408dc3' size-in-bits='64' id='079f65cb'/>
    <pointer-type-def type-id='968433ee' size-in-bits='64' id='17deefb7'/>
    <pointer-type-def type-id='4cd7a622' size-in-bits='64' id='57f4e493'/>
    <pointer-type-def type-id='57f4e493' size-in-bits='64' id='2f840f3b'/>
    <pointer-type-def type-id='7f6f351f' size-in-bits='64' id='ede5c707'/>
    <class-decl name='convoy_context' is-struct='yes' visibility='default' is-declaration-only='yes' id='0921722f'/>
    <class-decl name='convoy_ranks' is-struct='yes' visibility='default' is-declaration-only='yes' id='5f0e7ba3'/>
    <class-decl name='ompi_communicator_t' is-struct='yes' visibility='default' is-declaration-only='yes' id='7f6f351f'/>
    <function-decl name='convoy_mpi_join' mangled-name='convoy_mpi_join' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='convoy_mpi_join@@CONVOY_MPI_0.1'>
      <parameter type-id='17deefb7'/>
      <parameter type-id='0013bf71'/>
      <parameter type-id='079f65cb'/>
      <parameter type-id='2f840f3b'/>
      <return type-id='356f5951'/>
    </function-decl>
  </abi-instr>
</abi-corpus>
