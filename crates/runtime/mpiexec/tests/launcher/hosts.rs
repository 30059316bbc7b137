//! Trees of agents, all on this host. The tests with real hosts are in `crates/tests`.

use std::os::fd::AsRawFd;
use std::thread::sleep;
use std::time::Duration;

use crate::harness::{Script, assert_gone, kill, run};

/// A chain, so that messages pass through agents in the middle.
const CHAIN: &str = "mpiexec -ssh hop -fan-out 1";

/// The host of each rank, in order.
#[track_caller]
fn assert_places(words: &str, expected: &str) {
    let setup = r"printf 'a:2 # MPICH\r\n\r\nb Slots = 3\r\n' >file";
    let mpiexec = "mpiexec -ssh hop -prepend-pattern '%r %h'";
    run(&format!("{setup}; {mpiexec} {words} echo | sort -n | cut -d' ' -f2 | tr -d '\n'"))
        .prints(&[expected]);
}

#[test]
fn ranks_fill_the_slots_and_go_round() {
    assert_places("-hosts a:2,b:2", "aabb");
    assert_places("-n 7 -H a:2,b,A", "aabaaab");
    assert_places("-n 1 -hostfile file", "a");
    assert_places("-f file", "aabbb");
    assert_places("-machinefile file -map-by node", "ababb");
    assert_places("-ppn 2 -host a,b,a", "aabb");
    assert_places("-hosts a:2,b:2 -n 1 echo : -n 2 echo :", "aabb");
    assert_places("-host b echo : -host a:2", "baa");
    run("echo -host b echo >job; mpiexec -ssh hop -prepend-pattern %h -f <(echo a) -configfile job")
        .prints(&["b"]);
}

#[test]
fn the_launcher_fork_keeps_all_hosts_here() {
    let no_ssh = "echo 'exit 1' >ssh; chmod +x ssh; PATH=$PWD:$PATH";
    run(&format!("{no_ssh} mpiexec -launcher fork -hosts a:2,b -prepend-pattern %r%h echo"))
        .prints(&["0a", "1a", "2b"]);
}

#[test]
fn the_hosts_of_an_allocation_are_the_default() {
    let allocation = "SLURM_JOB_NODELIST='n[09-10],m' SLURM_TASKS_PER_NODE='1(x2),2'";
    run(&format!("{allocation} mpiexec -ssh hop -prepend-pattern %r%h echo"))
        .prints(&["0n09", "1n10", "2m", "3m"]);
    run("SLURM_JOB_NODELIST='n[1-' mpiexec true").fails(2, "SLURM_JOB_NODELIST is");
}

#[test]
fn a_variable_may_name_a_host_file() {
    let places = |variables| {
        run(&format!("echo a >a; echo b >b; {variables} mpiexec -ssh hop -prepend-pattern %h echo"))
    };
    places("PBS_NODEFILE=a HYDRA_HOST_FILE=b").prints(&["b"]);
    places("I_MPI_HYDRA_HOST_FILE=b").prints(&["b"]);
    places("PBS_NODEFILE=a PRTE_MCA_prte_default_hostfile=b").prints(&["a"]);
    places("OMPI_MCA_orte_default_hostfile=b").prints(&["b"]);
    places("PE_HOSTFILE=absent").fails(2, "FILE: cannot read absent");
}

#[test]
fn a_users_variables_travel_and_a_schedulers_come_from_the_host() {
    let ssh = r#"-ssh "env -u CUDA_VISIBLE_DEVICES SLURMD_NODENAME=a SLINGSHOT_VNIS=2 hop""#;
    let show = "sh -c 'echo $CUDA_VISIBLE_DEVICES/$SLURMD_NODENAME/$SLINGSHOT_VNIS'";
    let job = |variables: &str, flags: &str| {
        let own = "CUDA_VISIBLE_DEVICES=0 SLURMD_NODENAME=root SLINGSHOT_VNIS=1";
        run(&format!("{own} {variables} mpiexec {ssh} -host a {flags} {show}"))
    };
    job("", "").prints(&["0/a/1"]);
    job("SLURM_JOB_NODELIST=a", "").prints(&["0/a/2"]);
    job("SLURM_JOB_NODELIST=a SLURM_JOB_GPUS=0", "").prints(&["/a/2"]);
    job("SLURM_JOB_NODELIST=a SLURM_JOB_GPUS=0", "-x CUDA_VISIBLE_DEVICES -env SLINGSHOT_VNIS 3")
        .prints(&["0/a/3"]);
}

#[test]
fn agents_start_as_a_tree_and_only_where_ranks_go() {
    run("mpiexec -ssh hop -fan-out 2 -n 6 -hosts a,localhost,b,c,d,e,f true; cat hops")
        .prints(&["root>a", "root>b", "a>c", "a>d", "b>e"]);
}

#[test]
fn the_store_spans_the_tree() {
    let hosts = "-hosts a:2,localhost,b:3,c";
    let steps = "exchange exchange=again 6@hosts 6@about finish resume exchange finish";
    run(&format!("{CHAIN} {hosts} client {steps}"))
        .prints(&["[0, 0, 1, 2, 2, 2, 3]", "Some(0) Some(7) false"]);
    run(&format!("{CHAIN} -n 5 -hosts a,b client 0@hosts finish")).prints(&["[0, 1, 0, 1, 0]"]);
}

#[test]
fn failures_name_the_rank_and_its_host() {
    for (steps, status, message) in [
        ("fence 2@raise=9 hang", 137, "rank 2 on c was killed by signal 9"),
        ("fence 1@abort=7 hang", 7, "rank 1 on b aborted with code 7: out of luck"),
        ("fence finish 2@exit=4", 4, "rank 2 on c exited with code 4"),
        ("fence : -host d true", 1, "rank 3 on d exited with code 0 while other ranks wait"),
        ("fence : -host d sleep 0.3", 1, "rank 3 on d exited with code 0 while other ranks wait"),
        ("who : -host d absent", 127, r#"cannot start rank 3 on d: cannot find the program "absent""#),
        ("who : -host down,e true", 127, "rank 3 on down: hop exited with code 255: no route to down"),
    ] {
        let outcome = run(&format!("{CHAIN} -hosts a,b,c client {steps}"));
        outcome.fails(status, message);
        assert!(!outcome.stdout.contains(" of "), "a rank ran before the job was refused");
    }
    run(&format!("{CHAIN} -hosts a,b -timeout 0.5 sleep 60")).fails(124, "timed out");
    run(&format!("{CHAIN} -hosts a,b yes | head -1; echo ${{PIPESTATUS[0]}}")).prints(&["y", "141"]);
}

#[test]
fn a_command_that_leads_to_no_agent_is_given_up() {
    for (seconds, script, message) in [
        (1, "sleep 60", "rank 0 on a: sh brought no answer for 1 s"),
        (20, "yes", "before the agent's handshake"),
        (20, "echo tutti-agent 0.0; sleep 60", "Tutti 0.0 cannot work with Tutti"),
    ] {
        run(&format!(r#"TUTTI_LINK_TIMEOUT={seconds} mpiexec -host a -ssh "sh -c '{script}'" true"#))
            .fails(127, message);
    }
}

#[test]
fn a_host_that_has_yet_to_answer_does_not_hold_an_interrupt_back() {
    let ssh = r#"-ssh "sh -c 'echo \$\$ >&3; exec sleep 600'""#;
    let mut job = Script::start(&format!("TUTTI_LINK_TIMEOUT=600 exec mpiexec -host a {ssh} true 3>&1"));
    let pids = job.pids(1);
    kill(job.pid(), libc::SIGINT);
    assert_gone(&pids);
    assert_eq!(job.finish().status, Some(130));
}

#[test]
fn binary_data_goes_to_a_distant_rank_0_and_back_intact() {
    let job = format!("{CHAIN} -n 1 -hosts b,a cat : -n 1 cat");
    run(&format!("head -c 3000000 /dev/urandom >in; {job} <in | cmp - in")).prints(&[]);
    run(&format!("yes | {CHAIN} -host a head -1")).prints(&["y"]);
}

#[test]
fn a_stuck_reader_tears_no_line_and_cuts_no_connection() {
    let rank = r#"awk 'BEGIN { while (length(line) < 999) line = line ENVIRON["PMI_RANK"]
                               for (i = 0; i < 3000; i++) print line; system("touch wrote") }'"#;
    let reader = "{ sleep 3; ls wrote 2>/dev/null; sort | uniq -c | awk '{ print $1, length($2) }'; }";
    run(&format!("TUTTI_LINK_TIMEOUT=2 {CHAIN} -hosts localhost,a,b:2 {rank} | {reader}"))
        .prints(&["3000 999"; 4]);
}

#[test]
fn signals_reach_every_host_and_a_stopped_job_is_not_lost() {
    let rank = r#"sh -c 'trap "echo 0; exit" USR1; echo $$; while :; do sleep 0.02; done'"#;
    let mut job = Script::start(&format!("TUTTI_LINK_TIMEOUT=2 exec {CHAIN} -hosts a,b {rank}"));
    let pids = job.pids(2);
    kill(job.pid(), libc::SIGTSTP);
    sleep(Duration::from_secs(3));
    for pid in pids {
        assert!(std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T "));
    }
    kill(job.pid(), libc::SIGCONT);
    kill(job.pid(), libc::SIGUSR1);
    job.finish().prints(&["0", "0"]);
}

#[test]
fn an_agent_that_waits_for_a_file_system_is_not_lost() {
    /// Linux's value, which the `libc` crate lacks.
    const F_SETSIG: i32 = 10;
    let mut job = Script::start(&format!(
        "cp /bin/echo slow; realpath slow; cat; TUTTI_LINK_TIMEOUT=2 {CHAIN} -host a true : -host b ./slow ran"
    ));
    // While there is a lease on the program, opening it blocks.
    let file = std::fs::File::open(job.read_until(b'\n')).unwrap();
    for (command, value) in [(F_SETSIG, libc::SIGURG), (libc::F_SETLEASE, libc::F_WRLCK)] {
        // SAFETY: both commands take an integer.
        assert_eq!(unsafe { libc::fcntl(file.as_raw_fd(), command, value) }, 0);
    }
    job.close_input();
    sleep(Duration::from_secs(4));
    drop(file);
    job.finish().prints(&["ran"]);
}

#[test]
fn nothing_outlives_a_sigkill_in_the_middle_of_the_tree() {
    // Each rank tells its agent, the agent's front end, itself and a helper. Rank 0 goes first.
    let rank = r#"sh -c 'until [ $PMI_RANK = 0 -o -e told ]; do sleep 0.01; done; setsid sleep 60 &
                         printf %s\\n $PPID $(cut -d" " -f4 /proc/$PPID/stat) $$ $!; read go; touch told; wait'"#;
    for victim in [None, Some(0), Some(1)] {
        let mut job = Script::start(&format!("exec {CHAIN} -hosts a,b {rank}"));
        let mut pids = job.pids(4);
        job.close_input();
        pids.extend(job.pids(4));
        kill(victim.map_or(job.pid(), |index| pids[index]), libc::SIGKILL);
        assert_gone(&pids);
        if victim.is_some() {
            job.finish().fails(1, "rank 0 on a is lost: hop ");
        }
    }
}

#[test]
fn spawned_ranks_take_the_free_slots_or_the_hosts_that_they_name() {
    let tagged = format!("{CHAIN} -prepend-pattern '%g.%r %h '");
    let child = r"client fence about finish \;";
    run(&format!("{tagged} -n 1 -hosts a:2,b client spawn=2 {child} finish"))
        .prints(&["1.0 a Some(0) Some(3) true", "1.1 b Some(0) Some(3) true"]);
    let second = r"on=b spawn=1 client get=port finish \;";
    run(&format!("{tagged} -host a client on=down,b spawn=2 {child} {second} finish")).prints(&[
        "0.0 a Spawn: cannot start rank 0 on down: hop exited with code 255: no route to down",
        r#"2.0 b Some("a b=c")"#,
    ]);
}

#[test]
fn a_host_that_was_cut_off_can_join_elsewhere_in_the_tree() {
    // At first x is to be below "down", which is below a. Then it is below b, in a job that also uses a.
    let failed = r"on=b,down,c,d,e,x spawn=6 true \;";
    let second = r"on=x,a spawn=2 client exchange finish \;";
    run(&format!("mpiexec -ssh hop -fan-out 2 -host a client {failed} {second} finish >out; grep x hops"))
        .prints(&["b>x"]);
}

#[test]
fn a_long_map_is_kept_from_a_rank_that_has_asked_for_the_limits() {
    let rank = r#"bash -c 'ask() { echo cmd=$* >&$PMI_FD; read -u $PMI_FD; }
                           get() { ask get key=PMI_process_mapping; echo ${REPLY:0:35}; }
                           ask init pmi_version=1; get; ask get_maxes; get; ask finalize'"#;
    let uneven = "a,b:2,".repeat(70) + "d";
    run(&format!("mpiexec -ssh hop -host c {rank} : -hosts {uneven} true"))
        .prints(&["cmd=get_result rc=0 value=(vector,(", "cmd=get_result rc=-1 msg=key_not_fo"]);
}

#[test]
fn distant_ranks_are_pinned() {
    run("mpiexec -ssh hop -host a -report-bindings -bind-to socket true")
        .fails(0, "rank 0 on a is pinned to CPUs [");
}

#[test]
fn handlers_get_their_time_when_agents_and_connections_are_asked_to_end() {
    // The rank on a tells its agent's front end, the root agent, itself, its agent, and the command that leads there.
    let rank = r#"sh -c 'trap "trap : TERM; sleep 0.3; echo saved >>log; exit" TERM; echo $PPID >agent$PMI_RANK
                         if [ $PMI_RANK = 1 ]; then until [ -s agent0 ]; do sleep 0.01; done
                             echo $(cut -d" " -f4 /proc/$PPID/stat) $(cat agent0) $$ $PPID $(cat ssh); fi
                         while :; do sleep 0.02; done'"#;
    // As with ssh, the agent is no descendant of ours, and its connection ends with the command.
    let far = "mkfifo to from; mpiexec --agent <to >from 2>/dev/null &";
    let ssh = r#"-ssh "bash -c 'echo \$\$ >ssh; exec 3<&0; cat <&3 >to & exec cat from'""#;
    for victims in [1, 5] {
        let mut job = Script::start(&format!("{far} mpiexec {ssh} -hosts localhost,a {rank}; wait; cat log"));
        let pids = job.read_until(b'\n');
        run(&format!("kill {}", Vec::from_iter(pids.split(' ').take(victims)).join(" ")));
        assert_eq!(job.finish().stdout, "saved\nsaved\n", "{victims}");
    }
}

#[test]
fn a_command_that_outlives_its_agent_is_not_waited_for() {
    let mpiexec =
        r#"TUTTI_LINK_TIMEOUT=600 timeout -s KILL 20 mpiexec -host a -ssh "sh -c '\$*; sleep 600'""#;
    run(&format!("{mpiexec} echo ran")).prints(&["ran"]);
    run(&format!("{mpiexec} sh -c 'sleep 2; kill -9 $PPID; sleep 60'"))
        .fails(1, "rank 0 on a is lost: sh outlived its agent: mpiexec: the agent on HOST died");
}

#[test]
fn a_command_is_found_once_and_ssh_keeps_its_options() {
    let script = r#"#!/bin/sh\necho $1 $2 $3 $4 $5 $6 >&3; shift 6; cd /; exec sh -c "$*"\n"#;
    run(&format!(
        "printf '{script}' >ssh; chmod +x ssh; mpiexec -ssh './ssh -4' -fan-out 1 -H a,b true 3>&1"
    ))
    .prints(&[
        "-4 -x -T -oBatchMode=yes -oControlMaster=no a",
        "-4 -x -T -oBatchMode=yes -oControlMaster=no b",
    ]);
}

#[test]
fn variables_travel_once_and_too_large_a_job_is_refused() {
    let big = "big=$(printf %100000s); yes true | head -40 >job";
    run(&format!("{big}; BIG=$big {CHAIN} -host a -configfile job")).prints(&[]);
    run(&format!(r#"{big}; {CHAIN} -host a -env BIG "$big" -configfile job"#)).fails(127, "variables exceed");
}

#[test]
fn a_name_is_seen_on_other_hosts_until_it_is_unpublished_or_its_rank_exits() {
    let found = "Some([255, 32, 61, 37, 10])";
    let job = |steps: &str| run(&format!("{CHAIN} -hosts a,localhost,b client {steps} finish"));
    job("'2@publish=é =%' fence 0@unpublish='é =%' '0@lookup=é =%' '1@publish=é =%' 1@lookup=other fence")
        .prints(&[found, "Service: it is published already, on another host", "None"]);
    job("0@publish= 0@unpublish= fence 1@lookup= fence 2@publish= fence 1@lookup= fence")
        .prints(&["None", found]);
    job("2@publish=x fence 0@await-unpublished=x 0@publish=x").prints(&[]);
    job("0@publish=$(printf %01025d 0)")
        .prints(&["Service: on several hosts, a name and its port have at most 1024 bytes each"]);
    let spawn = r"on=a spawn=1 client lookup=x finish \; finish sh='until [ -s out ]; do sleep 0.01; done'";
    run(&format!("{CHAIN} client publish=$(printf %01025d 0) publish=x {spawn} >out; cat out"))
        .prints(&[found]);
}
