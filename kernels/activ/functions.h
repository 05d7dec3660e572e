// The activation functions and their derivatives. With a constant `algorithm`, only its own case is compiled.
#pragma once

#include <hipdriver/kit.h>

namespace activ {

enum Algorithm { PASS, LOGISTIC, TANH, RELU, SOFTRELU, ABS, POWER, CLIPPED, LEAKY, ELU, GELU, GELU_TANH, SILU };

// 1 / (1 + exp(-x)). Far below 0, the exponential is infinite and the result 0.
__device__ inline float logistic(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }
__device__ inline double logistic(double x) { return 1 / (1 + exp(-x)); }

template <typename Real> __device__ inline Real normal_distribution(Real x) { return Real(0.5) + Real(0.5) * erf(x * Real(0.70710678118654752)); }

// gelu_tanh is x (1 + tanh(a)) / 2, which is x logistic(2 a). This is 2 a / x, or with a `cubic` of 3 the slope of 2 a.
template <typename Real> __device__ inline Real gelu_factor(Real x, Real cubic = 1) { return Real(1.5957691216057308) * (1 + cubic * Real(0.044715) * x * x); }

template <typename Real> __device__ inline Real silu(Real x) { return x * logistic(x); }
template <typename Real> __device__ inline Real gelu(Real x) { return x * normal_distribution(x); }
template <typename Real> __device__ inline Real gelu_tanh(Real x) { return x * logistic(x * gelu_factor(x)); }

template <typename Real> struct Function {
    int algorithm;
    Real alpha, beta, gamma;

    __device__ __forceinline__ Real value(Real x) const {
        switch (algorithm) {
        case PASS: return x;
        case LOGISTIC: return logistic(x);
        case TANH: return beta * tanh(alpha * x);
        case RELU: return fmax(x, Real(0));
        case SOFTRELU: return fmax(x, Real(0)) + log1p(exp(-fabs(x)));
        case ABS: return fabs(x);
        case POWER: return power(x, gamma);
        case CLIPPED: return fmin(fmax(x, Real(0)), alpha);
        case LEAKY: return x > 0 ? x : alpha * x;
        case ELU: return x > 0 ? x : alpha * expm1(x);
        case GELU: return gelu(x);
        case GELU_TANH: return gelu_tanh(x);
        default: return silu(x);
        }
    }

    // The derivative at x.
    __device__ __forceinline__ Real slope(Real x) const {
        switch (algorithm) {
        case LOGISTIC:
        case TANH: return slope_from_result(value(x));
        case SOFTRELU: return logistic(x);
        case ABS: return x > 0 ? 1 : -1;
        case POWER: return gamma * beta * power(x, gamma - 1);
        case ELU: return x > 0 ? 1 : alpha * exp(x);
        case GELU: return normal_distribution(x) + x * exp(Real(-0.5) * x * x) * Real(0.39894228040143268);
        case GELU_TANH: return gated_slope(x, logistic(x * gelu_factor(x)), gelu_factor(x, Real(3)));
        case SILU: return gated_slope(x, logistic(x), Real(1));
        default: return slope_from_result(x);  // The others are straight between their kinks.
        }
    }

    // The derivative where the function is y, for those functions that have one.
    __device__ __forceinline__ Real slope_from_result(Real y) const {
        switch (algorithm) {
        case LOGISTIC: return y * (1 - y);
        case TANH: return alpha * (beta - y * y / beta);
        case RELU: return y > 0 ? 1 : 0;
        case SOFTRELU: return -expm1(-y);
        case CLIPPED: return y > 0 && y < alpha ? 1 : 0;
        case LEAKY: return y > 0 ? 1 : alpha;
        case ELU: return y > 0 ? 1 : y + alpha;
        default: return 1;
        }
    }

    __device__ __forceinline__ Real power(Real x, Real exponent) const {
        const Real base = alpha + beta * x;
        return base > 0 ? pow(base, exponent) : 0;
    }

    // The derivative of x logistic(a), given that logistic and the slope of a.
    static __device__ __forceinline__ Real gated_slope(Real x, Real gate, Real inner) { return gate * (1 + x * (1 - gate) * inner); }
};

}  // namespace activ
