// How a kernel gets its arguments.
//
// Python hands over one block of 8-byte words, which is quicker than converting each argument on
// every launch. So every parameter is an i64, a double, a pointer, or a struct of those.

#include "threads.cuh"

template <class T> struct Stored {
    using type = T;
};
template <class T> struct Stored<const T&> {
    using type = T;
};

template <class First, class... Rest> struct Arguments {
    typename Stored<First>::type first;
    Arguments<Rest...> rest;

    template <auto kernel, class... Earlier> DEVICE void call(const Earlier&... earlier) const {
        rest.template call<kernel>(earlier..., first);
    }
};

template <class Last> struct Arguments<Last> {
    typename Stored<Last>::type last;

    template <auto kernel, class... Earlier> DEVICE void call(const Earlier&... earlier) const {
        kernel(earlier..., last);
    }
};

template <class... Parameters>
__device__ Arguments<Parameters...> arguments_of(void (*)(Parameters...));

// Make a function launchable as `name_kernel`, in blocks of at most so many threads. A second
// number says how many blocks share a multiprocessor, so that the compiler can spend registers.
#define EXPORT(name, ...) \
    ENTRY(name##_kernel, decltype(arguments_of(name)), __VA_ARGS__) { given.call<name>(); }
