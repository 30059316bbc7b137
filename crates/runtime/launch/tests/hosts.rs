//! Lists of hosts as users and schedulers write them.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tutti_error::Result;
use tutti_launch::{Host, hosts, scheduler};

fn shown(hosts: Result<Vec<Host>>) -> String {
    match hosts {
        Ok(hosts) => {
            hosts.iter().map(|host| format!("{}*{}", host.name, host.slots)).collect::<Vec<_>>().join(" ")
        }
        Err(cause) => cause.to_string(),
    }
}

fn file(text: &str) -> Result<Vec<Host>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    hosts::read_file(file.path())
}

fn allocation(nodes: &str, tasks: &str) -> Result<Vec<Host>> {
    scheduler::hosts_in(|name| match name {
        "SLURM_JOB_NODELIST" => Some(nodes.into()),
        "SLURM_TASKS_PER_NODE" => Some(tasks.into()),
        "SLURM_JOB_CPUS_PER_NODE" => Some("8(x2)".into()),
        _ => None,
    })
}

#[test]
fn lists_take_names_users_and_addresses() {
    let list = "ash:2, me@elm.example ,10.0.0.1:3,fd00::1,[fd00::2]:4,[::3]";
    assert_eq!(shown(hosts::parse_list(list)), "ash*2 me@elm.example*1 10.0.0.1*3 fd00::1*1 fd00::2*4 ::3*1");
    assert_eq!(shown(hosts::parse_list("me@fd00::1,me@[::2]:3,")), "me@fd00::1*1 me@::2*3");
    for bad in
        ["", ",", "a,,b", "a:0", "a:", "a:99999999999", "-oX", "me@-oX", "a b", "a;b", "$(a)", "[::1]2"]
    {
        assert!(hosts::parse_list(bad).is_err(), "{bad}");
    }
}

#[test]
fn files_have_both_spellings() {
    let text = "\u{feff}# mine\r\n\r\na\r\nb : 2 # two\n\tc  SLOTS = 3 max_slots=9\nd max-slots=4\re:5 user=me\nfd00::1 cpu=6";
    assert_eq!(shown(file(text)), "a*1 b*2 c*3 d*4 me@e*5 fd00::1*6");
    assert!(
        shown(file("a\n\nb c"))
            .ends_with(":3: \"c\" is not slots=N, max_slots=N or user=NAME; a line has one host")
    );
    assert_eq!(shown(file("a:2 ifhn=a-ib\nb slots=0\nme@fd00::2")), "a*2 me@fd00::2*1");
    assert!(shown(file("a:2 binding=user:0,1")).contains("--bind-to"));
    assert!(shown(file("a port=22")).contains("ssh -p PORT"));
    assert!(shown(file("a slots=many")).contains(":1: \"many\" is not a whole number"));
    assert!(shown(file("a user=-oX")).contains("is not the name"));
    assert!(shown(file("a\0b\0")).contains("save it as UTF-8"));
}

#[test]
fn ranges_and_hosts_without_slots_are_read() {
    assert_eq!(shown(hosts::parse_list("me@n[09-10,3]:2,a:0,b")), "me@n09*2 me@n10*2 me@n3*2 b*1");
    assert_eq!(shown(file("n[1-2] slots=3 user=me\na:0\nr[1-2]x:2")), "me@n1*3 me@n2*3 r1x*2 r2x*2");
    assert!(shown(hosts::parse_list("n[2-1]")).contains("is not a range such as"));
    assert!(shown(file("a[1-1000000]\nb[1-1000000]")).contains(":2: a job lists at most"));
}

#[test]
fn files_of_grid_engine_and_torque_are_read() {
    assert_eq!(
        shown(file("a 2 all.q@a UNDEFINED\nb.x 3 q@b.x 0,0:0,1\nc 4\nd\t2 user=me")),
        "a*2 b.x*3 c*4 me@d*2"
    );
    assert_eq!(shown(file("a np=2 gpus=1 bigmem\nb ib NP=3")), "a*2 b*3");
    assert!(shown(file("a 2 b 2")).contains("a line has one host"));
}

#[test]
fn lsfs_list_has_hosts_and_slots_in_turn() {
    let lsf = |list: &str| shown(scheduler::hosts_in(|name| (name == "LSB_MCPU_HOSTS").then(|| list.into())));
    assert_eq!(lsf("a 2 b 1 b 3 "), "a*2 b*4");
    assert_eq!(lsf("a 2 b"), "LSB_MCPU_HOSTS: \"b\" is not followed by its number of slots");
}

#[test]
fn slurms_lists_are_expanded() {
    assert_eq!(shown(allocation("n[08-10,3],m", "2(x4),1")), "n08*2 n09*2 n10*2 n3*2 m*1");
    assert_eq!(shown(allocation("r[1-2]n[8-9]x", "")), "r1n8x*1 r1n9x*1 r2n8x*1 r2n9x*1");
    assert_eq!(shown(allocation("a,b", "1")), "a*8 b*8", "a step's count is not the allocation's");
    assert_eq!(shown(allocation("a", "1(x99999999999)")), "a*1");
    for bad in ["n[2-1]", "n[1", "n[]", "a,,b", "n[0-18446744073709551615]", "a[1-2000]b[1-2000]"] {
        assert!(allocation(bad, "1").is_err(), "{bad}");
    }
    // Written out, these names would take 100 GB.
    let long = "n".repeat(100_000);
    for bad in [format!("{long}[1-1000000]"), format!("n[1-1000000]{long}")] {
        assert!(allocation(&bad, "1").is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_text_gives_a_name_that_a_shell_or_ssh_would_misread(text in r"([-a1:,@\[\] #=;é\n]|slots|user){0,9}") {
        for host in [hosts::parse_list(&text), file(&text), allocation(&text, &text)].into_iter().flatten().flatten() {
            prop_assert!(host.slots > 0 && !host.name.starts_with('-') && !host.name.contains([' ', ';', '[', '\n']));
        }
    }

    #[test]
    fn each_round_fills_every_slot_once(slots in vec(1..5u32, 1..5), by_node: bool) {
        let list = Vec::from_iter(slots.iter().enumerate().map(|(at, &slots)| Host { name: at.to_string(), slots }));
        let mut model: Vec<_> = list.iter().flat_map(|host| (0..host.slots).map(move |slot| (slot, host))).collect();
        if by_node {
            model.sort_by_key(|&(slot, _)| slot);
        }
        let model = Vec::from_iter(model.iter().map(|&(_, host)| host)).repeat(2);
        prop_assert_eq!(Vec::from_iter(hosts::deal(&list, by_node).take(model.len())), model);
    }
}
