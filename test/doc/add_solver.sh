#!/usr/bin/env bash
# add_solver.sh PAGE TABLE: takes the first two steps of "Adding a solver", and writes pointwise.c and table.c here.
set -euo pipefail

awk '/^```$/ { inside = 0 } inside; /^```c$/ { inside = 1 }' "$1" >pointwise.c
awk '/X\(cpu_naive\)/ { print "    X(cpu_pointwise) \\" } 1' "$2" >table.c
