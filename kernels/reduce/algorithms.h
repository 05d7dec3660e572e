// Each reduction, as what it starts from, makes of an element, does with two values, and does at the end.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

enum Algorithm { SUM, PROD, MIN, MAX, AMAX, MEAN, NORM1, NORM2 };

template <typename Real> __device__ inline Real identity(int algorithm) {
    return algorithm == PROD ? 1 : algorithm == MIN ? INFINITY : algorithm == MAX || algorithm == AMAX ? -INFINITY : 0;
}

template <typename Real> __device__ inline Real term_of(int algorithm, Real x) {
    return algorithm == AMAX || algorithm == NORM1 ? fabs(x) : algorithm == NORM2 ? x * x : x;
}

// A NaN loses to any number.
template <typename Real> __device__ inline Real combined(int algorithm, Real p, Real q) {
    return algorithm == PROD ? p * q : algorithm == MIN ? fmin(p, q) : algorithm == MAX || algorithm == AMAX ? fmax(p, q) : p + q;
}

template <typename Real> __device__ inline Real finished(int algorithm, Real total, Size length) {
    return algorithm == MEAN ? total / Real(length) : algorithm == NORM2 ? sqrt(total) : total;
}
