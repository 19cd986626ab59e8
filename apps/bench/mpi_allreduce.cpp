// Times Open MPI's allreduce by the method of `troupe bench allreduce`, and prints the same JSON.
// Its arguments are sizes in bytes.

#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "apps/bench/checked_sums.hpp"

namespace {

using troupe::internal::checked_sums;

double median_us(std::size_t bytes, int rank, int ranks) {
  std::vector<float> values(bytes / sizeof(float));
  const checked_sums sums(values, rank, ranks);
  std::vector<double> times_us;
  for (std::size_t round = 0; round < sums.rounds(); ++round) {
    sums.fill(round);
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
    if (round >= sums.warm_ups())
      times_us.push_back((MPI_Wtime() - start) * 1e6);
    MPI_Barrier(MPI_COMM_WORLD);
    if (sums.first_wrong(round))
      MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Allreduce(MPI_IN_PLACE, times_us.data(), static_cast<int>(times_us.size()), MPI_DOUBLE,
                MPI_MAX, MPI_COMM_WORLD);
  std::ranges::sort(times_us);
  return times_us[times_us.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int index = 1; index < argc; ++index) {
    const std::size_t bytes = std::stoull(argv[index]);
    const double time = median_us(bytes, rank, ranks);
    if (rank == 0)
      std::printf(R"(%s{"bytes": %zu, "median_us": %.3f}%s)", index == 1 ? "[" : "", bytes, time,
                  index + 1 == argc ? "]\n" : ",");
  }
  MPI_Finalize();
}
