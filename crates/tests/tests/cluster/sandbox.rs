//! The hosts themselves, which the other tests trust.

use tutti_tests::{Cluster, Slurm, run};

#[test]
fn hosts_reach_each_other_unless_cut() {
    let Some(cluster) = Cluster::start(2) else { return };
    let ssh = |host| run(cluster.on("h1", "ssh").args(["-oConnectTimeout=1", host, "hostname"]));
    cluster.cut("h2");
    ssh("10.77.0.2").exits_with(255);
    cluster.mend("h2");
    for name in ["h2", "h2-v6"] {
        assert_eq!(run(cluster.on("hub", "ssh").args([name, "hostname"])).succeeds().stdout, "h2\n");
    }
    cluster.falls_idle();
}

#[test]
fn slurm_runs_a_task_on_each_node() {
    let Some(slurm) = Slurm::start(2) else { return };
    let names = run(slurm.srun().args(["--nodes=2", "hostname"])).succeeds().stdout;
    assert!(names == "h1\nh2\n" || names == "h2\nh1\n", "{names}");
}
