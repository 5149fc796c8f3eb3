#pragma once

// Squares `n` values on the device. Returns null, or what went wrong.
const char* square_all(int* values, int n);
