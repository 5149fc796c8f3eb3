#include "dot_cpu.h"

const char* dot_backend() { return "cpu"; }

float dot(int n, const float* x, const float* y) { return dot_on_cpu(n, x, y); }
