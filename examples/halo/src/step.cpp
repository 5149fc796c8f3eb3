#include "step.h"

bool step(std::vector<long>& cells) {
    const std::vector<long> before = cells;
    for (std::size_t i = 1; i + 1 < cells.size(); ++i) cells[i] = before[i - 1] + before[i + 1];
    return true;
}
