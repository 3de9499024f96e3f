#!/usr/bin/env bash
# text_test.sh CASE PROGRAM: holds the text of the manual and the man page to the source and the program.
set -euo pipefail
export LC_ALL=C
program=$2
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
pages=(README.md doc/*.md doc/internals/*.md)
failed=0

fault() {
    echo "$*" >&2
    failed=1
}

# A page without its fenced blocks.
prose() { awk '/^ *```/ { inside = !inside; next } !inside' "$1"; }

# As GitHub makes them from the headings.
anchors() {
    prose "$1" | sed -n 's/^#\+ //p' | tr '[:upper:] ' '[:lower:]-' | tr -cd '[:alnum:]_\n-' |
        awk '{ print $0 (seen[$0]++ ? "-" seen[$0] - 1 : "") }'
}

test_links() {
    local page link file
    local -A headings
    for page in "${pages[@]}"; do headings[$page]=" $(anchors "$page" | tr '\n' ' ')"; done
    for page in "${pages[@]}"; do
        for link in $(prose "$page" | grep -oE '\]\([^)]+\)' | sed 's/^](//; s/)$//' | grep -v ://); do
            file=${link%%#*}
            file=$(realpath -ms --relative-to=. "${page%"${page##*/}"}${file:-${page##*/}}")
            if [[ ! -e $file ]]; then
                fault "$page links to $link, but there is no such file"
            elif [[ $link == *#* && ${headings[$file]:-} != *" ${link#*#} "* ]]; then
                fault "$page links to $link, but there is no such heading"
            fi
        done
    done
    for page in "${pages[@]}"; do
        [[ $page == *README.md ]] || grep -qF "](${page#doc/})" doc/README.md || fault "the index lacks $page"
    done
}

# A path from the root of the tree, or the name of a test, such as db/record.
is_in_tree() { [[ -e $1 || -e test/$1 ]] || compgen -G "test/$1_test.*" >/dev/null; }

test_names_exist() {
    local page name folders source
    folders=$(for name in */ .ci/; do [[ $name == build* ]] || echo "${name%/}"; done | paste -sd'|')
    # shellcheck disable=SC2086 # split on purpose
    source=$(grep -rhoIE '\b(CONVOY|convoy)_\w+' --exclude='*.md' --exclude='*.1' CMakeLists.txt ${folders//|/ } | sort -u)
    for page in "${pages[@]}" doc/*.1; do
        while read -r name; do
            is_in_tree "${name%.}" || fault "$page names $name, which is not in the tree"
        done < <(grep -oE "(^|[\` ])($folders)/[A-Za-z0-9_./-]*" "$page" | tr -d '` ' | sort -u)
        while read -r name; do
            grep -qxF "$name" <<<"$source" || fault "$page names $name, which is not in the source"
        done < <(grep -oE '\b(CONVOY|convoy)_\w+' "$page" | sort -u)
    done
}

commands() { "$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'; }

db_actions() { "$program" db --help | sed -n 's/^  \([a-z]*\) [[A-Z].*/\1/p'; }

options() {
    for command in $(commands); do "$program" "$command" --help; done | sed -n 's/^  \(--[a-z-]*\) .*/\1/p' | sort -u
}

library_variables() { sed -n 's/.*X(VARIABLE_\w*, "\(\w*\)").*/\1/p' base/environment.h; }

program_variables() { grep -rhoE 'getenv\("\w+"' cli frontend | cut -d'"' -f2; }

functions() { sed -n 's/^CONVOY_API [^(]*\(convoy_\w*\)(.*/\1/p' include/*.h; }

solvers() { "$program" solvers | grep -oE '^\S+'; }

# The bold words that head the entries of one section of the man page.
man_entries() {
    sed -n "/^\.SH $1/,/^\.SH/{/^\.TP/{n;p}}" doc/convoy.1 | sed 's/^\S* //; s/"[^"]*"//g; s/\\-/-/g' | grep -oE '\S+'
}

# expect_entries SECTION NAME...
expect_entries() {
    diff <(printf '%s\n' "${@:2}" | sort -u) <(man_entries "$1" | sort) ||
        fault "the program (<) and the $1 of doc/convoy.1 (>) differ"
}

# shellcheck disable=SC2046 # the lists are of single words
test_man_page() {
    expect_entries COMMANDS $(commands) $(db_actions)
    expect_entries OPTIONS $(options) -h --version
    expect_entries ENVIRONMENT $(library_variables) $(program_variables)
}

# expect_named LIST PAGE...: the pages name, as code, all that the function LIST prints.
expect_named() {
    local name names
    names=$($1)
    [[ $names ]] || fault "there are no $1 to look for"
    for name in $names; do
        grep -qE -- "\`\\\$?$name\\b" "${@:2}" || fault "$name is missing from ${*:2}"
    done
}

convoy_variables() { library_variables | grep ^CONVOY_; }

test_coverage() {
    local list
    for list in commands db_actions options; do expect_named "$list" doc/command-line.md; done
    expect_named convoy_variables doc/*.md
    expect_named functions doc/*.md
    expect_named solvers doc/internals/solvers.md
}

"test_$1"
((!failed))
