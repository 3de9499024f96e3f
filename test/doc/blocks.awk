# Writes each example of a Markdown or man page to the file `folder`/LINE, where LINE is the line that opens it.
# Prints a row for each: line|language|frame|architecture|the reason not to run it. doc/internals/testing.md has
# the comments that give the last three.
function begin(language) {
    print FNR "|" language "|" note["frame:"] "|" note["only on"] "|" note["not run:"]
    file = folder "/" FNR
    printf "" >file
}

function end() {
    close(file)
    file = ""
}

function unescape(text) {
    gsub(/\\-/, "-", text)
    gsub(/\\\(aq/, "'", text)
    gsub(/\\e/, "\\", text)
    return text
}

file && /^( *```|\.EE)$/ { end(); next }
file { print (FILENAME ~ /\.1$/ ? unescape($0) : $0) >file; next }

/^( *<!--|\.\\") / && match($0, /frame:|only on|not run:/) {
    key = substr($0, RSTART, RLENGTH)
    note[key] = substr($0, RSTART + RLENGTH + 1)
    sub(/ *-->$/, "", note[key])
    next
}

/^ *```/ { begin(substr($1, 4)) }
/^\.EX$/ { begin("sh") }
{ split("", note) }

END {
    if (!file) exit
    print FILENAME ": the last block is never closed" >"/dev/stderr"
    exit 1
}
