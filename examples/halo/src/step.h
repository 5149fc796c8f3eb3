#pragma once

#include <vector>

// Each cell but the first and the last becomes the sum of its neighbours. False if there is no device.
bool step(std::vector<long>& cells);
