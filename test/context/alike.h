// Compares declarations that are copied by hand, in the namespace `ours`, with those of a real header. In
// C++.
#ifndef CONVOY_TEST_CONTEXT_ALIKE_H
#define CONVOY_TEST_CONTEXT_ALIKE_H

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <type_traits>

static int checked, failed;

static void expect(bool holds, const char *name, const char *aspect) {
    checked++;
    failed += !holds;
    if (!holds) std::printf("%s differs in its %s\n", name, aspect);
}

// Whether a value of one type is passed as the other. An address may be a pointer or an integer, and an enum
// an int; pointers to anything but void and opaque structs must lead to the like.
template <class Ours, class Theirs> constexpr bool is_alike() {
    if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
        using Our = std::remove_cv_t<std::remove_pointer_t<Ours>>;
        using Their = std::remove_cv_t<std::remove_pointer_t<Theirs>>;
        if constexpr (std::is_void_v<Our> || std::is_void_v<Their>)
            return std::is_void_v<Our>;
        else if constexpr (std::is_class_v<Our>)
            return std::is_class_v<Their>; // layouts are checked one by one
        else
            return is_alike<Our, Their>();
    } else {
        return sizeof(Ours) == sizeof(Theirs) &&
               std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs> &&
               std::is_class_v<Ours> == std::is_class_v<Theirs> &&
               (std::is_pointer_v<Ours> || !std::is_pointer_v<Theirs>);
    }
}

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool is_called_alike(OurResult (*)(Ours...), TheirResult (*)(Theirs...)) {
    if constexpr (sizeof...(Ours) == sizeof...(Theirs))
        return is_alike<OurResult, TheirResult>() && (is_alike<Ours, Theirs>() && ...);
    else
        return false;
}

#define CONSTANT(name, value) expect((intptr_t)(name) == (value), #name, "value");
#define FIELD(our_type, our_field, type, field) \
    expect(offsetof(ours::our_type, our_field) == offsetof(type, field) && \
               sizeof(ours::our_type::our_field) == sizeof(((type *)nullptr)->field), \
           #type "." #field, "place");
#define SIZE(our_type, type) expect(sizeof(ours::our_type) == sizeof(type), #type, "size");

static int report() {
    std::printf("%d of %d checks agree\n", checked - failed, checked);
    return failed > 0;
}

#endif
