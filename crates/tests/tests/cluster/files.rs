//! Files that ranks on several hosts write, on the mock of Lustre and GPFS.

use tutti_tests::{Cluster, on_mock_file_system, run};

#[test]
fn each_host_writes_whole_stripes_of_a_parallel_file_system() {
    let Some(cluster) = Cluster::start(3) else { return };
    for (file_system, program, hosts) in [
        ("flock", "io/parallel", "h1:3,h2:1,h3:2"),
        ("gpfs", "io/parallel", "h1:1,h2:3"),
        ("localflock", "io/model", "h1:2,h2:1"),
    ] {
        run(cluster.mpiexec().args(["--hosts", hosts]).args(on_mock_file_system(file_system, program)))
            .succeeds();
    }
}
