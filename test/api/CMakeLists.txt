convoy_add_test(api/abi)
convoy_add_test(api/arguments)
convoy_add_test(api/run)
convoy_add_test(api/solvers)
