#include <cstdio>

#include "tiles.h"

int main() {
    for (const Tile& tile : tiles) std::printf("%s %d\n", tile.name, tile.rows * tile.columns);
}
