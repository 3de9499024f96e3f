convoy_add_test(solvers/im2col against_naive.c)
