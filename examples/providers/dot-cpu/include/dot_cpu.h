#pragma once

inline float dot_on_cpu(int n, const float* x, const float* y) {
    float sum = 0;
    for (int i = 0; i < n; ++i) sum += x[i] * y[i];
    return sum;
}
