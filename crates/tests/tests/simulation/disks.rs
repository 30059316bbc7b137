//! MPI-IO on a platform's disks.

use std::fs;

use tutti_tests::run;

use crate::{program, simulate};

/// What `disks.c` prints on some hosts. `a` has two disks, `b` uses the second of them, and `c` has none.
fn times(hosts: &str, name: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let (platform, fast) = (folder.path().join("platform.xml"), folder.path().join("fast"));
    let mount = fast.display();
    let text = format!(
        "<platform><config><prop id='network/bandwidth-factor' value='1'/></config><zone id='z' routing='Full'>
           <host id='a' speed='1Gf' core='4'>
             <disk id='slow' read_bw='10MBps' write_bw='4MBps'/>
             <disk id='fast' read_bw='40MBps' write_bw='20MBps'><prop id='mount' value='{mount}'/></disk>
           </host>
           <host id='b' speed='1Gf'><prop id='remote_disk' value='/:fast:a'/></host>
           <host id='c' speed='1Gf'/>
           <link id='l' bandwidth='8MBps' latency='0' sharing_policy='SPLITDUPLEX'/>
           <route src='a' dst='b'><link_ctn id='l' direction='UP'/></route>
         </zone></platform>"
    );
    fs::write(&platform, text).unwrap();
    fs::create_dir(&fast).unwrap();
    let mut job = simulate(&platform, hosts.split(',').count());
    job.current_dir(&folder).args(["--hosts", hosts]).arg(program("disks"));
    let outcome = run(job.arg(name.replace("FAST", &mount.to_string())).arg("overlap")).succeeds();
    let mut lines = Vec::from_iter(outcome.stdout.lines().map(str::to_owned));
    lines.sort();
    lines
}

#[test]
fn a_file_is_on_the_disk_with_the_longest_mount_or_else_the_first() {
    assert_eq!(times("a", "file"), ["0: 1.000 0.400 0.400 1.000"]);
    assert_eq!(times("a", "FAST/file"), ["0: 0.200 0.100 0.100 0.700"]);
    assert_eq!(times("a", "FASTer"), ["0: 1.000 0.400 0.400 1.000"]);
    assert_eq!(times("c", "file"), ["0: 0.000 0.000 0.000 0.700"]);
}

#[test]
fn a_hosts_ranks_share_its_disk() {
    // The write gets its 4 MB/s, and the read the rest of 10.
    assert_eq!(times("a,a", "file"), ["0: 2.000 0.800 0.667 2.000", "1: 2.000 0.800 1.000 2.000"]);
}

#[test]
fn another_hosts_disk_is_reached_through_the_network() {
    assert_eq!(times("b", "file"), ["0: 0.700 0.600 0.600 0.700"]);
}
