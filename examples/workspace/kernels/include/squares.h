#pragma once

#include <optional>

// 1 + 4 + … + n², or nothing if there is no device to add them on.
std::optional<unsigned long long> sum_of_squares(unsigned n);
