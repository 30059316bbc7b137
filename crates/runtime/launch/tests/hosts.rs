//! Lists of hosts as users and Slurm write them.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tutti_error::Result;
use tutti_launch::{Host, hosts, slurm};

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
    slurm::allocation_in(|name| match name {
        "SLURM_JOB_NODELIST" => Some(nodes.into()),
        "SLURM_TASKS_PER_NODE" => Some(tasks.into()),
        _ => Some("8(x2)".into()),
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
