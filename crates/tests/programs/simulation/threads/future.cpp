// The timed waits of C++ follow virtual time.
#include <cstdio>
#include <future>
#include <mpi.h>
#include <thread>

int main() {
    using namespace std::chrono;
    MPI_Init(nullptr, nullptr);
    auto answer = std::async(std::launch::async, [] { return std::this_thread::sleep_for(1000s), 42; });
    bool is_early = answer.wait_for(400s) == std::future_status::timeout;
    std::printf("%d at %.0f\n", is_early, MPI_Wtime());
    is_early = answer.wait_until(system_clock::now() + 400s) == std::future_status::timeout;
    std::printf("%d at %.0f\n", is_early, MPI_Wtime());
    is_early = answer.wait_for(400s) == std::future_status::timeout;
    std::printf("%d at %.0f: %d\n", is_early, MPI_Wtime(), answer.get());
    return MPI_Finalize();
}
