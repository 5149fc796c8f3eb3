#pragma once

// The provider of `dot-backend` defines these. `dot` gives NaN if its device fails.
const char* dot_backend();
float dot(int n, const float* x, const float* y);
