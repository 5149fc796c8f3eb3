// A spike spreads along a row of cells, which the ranks share. Each step needs the neighbours' edges.
#include <mpi.h>

#include <cstdio>

#include "step.h"

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int all = 12, spike = 5, own = all / ranks;
    const int left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;

    std::vector<long> cells(own + 2);  // With a halo cell at each end.
    if (spike / own == rank) cells[spike % own + 1] = 1;
    for (int round = 0; round < 4; ++round) {
        cells.front() = cells.back() = 0;
        MPI_Sendrecv(&cells[1], 1, MPI_LONG, left, 0, &cells.back(), 1, MPI_LONG, right, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Sendrecv(&cells[own], 1, MPI_LONG, right, 0, &cells.front(), 1, MPI_LONG, left, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        if (!step(cells)) {
            std::fprintf(stderr, "halo: no CUDA device is available; `mcpy run --no-accel` uses the CPU\n");
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }

    std::vector<long> row(all);
    MPI_Gather(&cells[1], own, MPI_LONG, row.data(), own, MPI_LONG, 0, MPI_COMM_WORLD);
    MPI_Finalize();
    if (rank > 0) return 0;
    std::printf("%d ranks:", ranks);
    for (long cell : row) std::printf(" %ld", cell);
    std::printf("\n");
    return row == std::vector<long>{0, 1, 0, 4, 0, 6, 0, 4, 0, 1, 0, 0} ? 0 : 1;
}
