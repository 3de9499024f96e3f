# Makes driver lines small enough for the stand-ins. Filters, strides, padding and the kind of grouping stay.
function least(a, b) { return a < b ? a : b }

function fewer(channels) { return least(channels, least(8 + 8 * int(channels / 128), 48)) }

function value(flag, usual) { return flag in place ? $(place[flag]) : usual }

function set(flag, number) { if (flag in place) $(place[flag]) = number }

# Leaves a few outputs that are clear of the padding, unless the filter is dilated.
function shorten(size, taps, stride) {
    set(size, least(value(size, 1), value(taps, 1) + 2 * value(stride, 1)))
}

!/^#/ {
    split("", place)
    for (i = 1; i < NF; i++) if ($i ~ /^-/) place[$i] = i + 1
    groups = value("-g", 1)
    ins = value("-c") / groups
    outs = value("-k") / groups
    groups = ins == 1 ? fewer(groups) : least(groups, 3)
    set("-n", least(value("-n"), 2))
    set("-g", groups)
    set("-c", groups * fewer(ins))
    set("-k", groups * fewer(outs))
    shorten("-H", "-y", "-u")
    shorten("-W", "-x", "-v")
    shorten("--in_d", "--fil_d", "--conv_stride_d")
    print
}
