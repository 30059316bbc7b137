//! `PMI_process_mapping`, as Tutti's launcher and others write it.

use tutti_pmi::mapping::{decode, encode, numbered};

#[test]
fn ranks_share_a_number_exactly_if_they_share_a_host() {
    for (size, digits) in (1..9).flat_map(|size| (0..3u32.pow(size)).map(move |digits| (size, digits))) {
        let hosts = Vec::from_iter((0..size).map(|rank| digits / 3u32.pow(rank) % 3));
        assert_eq!(decode(&encode(&hosts).unwrap(), size), Some(numbered(&hosts)), "{hosts:?}");
    }
}

#[test]
fn regular_jobs_of_any_size_are_short() {
    let of = |host: fn(u32) -> u32| encode(&Vec::from_iter((0..100_000).map(host))).unwrap();
    assert_eq!(of(|_| 7), "(vector,(0,1,100000))");
    assert_eq!(of(|rank| rank / 128), "(vector,(0,781,128),(781,1,32))");
    assert_eq!(of(|rank| rank % 999), "(vector,(0,999,1))");
}

#[test]
fn a_mapping_repeats_until_all_ranks_are_placed() {
    let cases: [(&str, &[u32]); 7] = [
        ("(vector,(0,1,2),1)", &[0, 0, 1, 0]),
        ("(vector,[(0,2,1),0]x2,2)", &[0, 1, 0, 0, 1, 0, 2]),
        ("(vector,(0,1,1))", &[0, 0, 0]),
        ("(vector,(0,2,2))", &[0, 0, 1, 1, 0]),
        ("(vector,(0,3,1))", &[0, 1, 2, 0, 1]),
        ("(vector,(7,1,2),(2,2,1),(7,1,1))", &[0, 0, 1, 2, 0, 0]),
        ("(vector,(0,4294967295,4294967295))", &[0, 0]),
    ];
    for (mapping, hosts) in cases {
        assert_eq!(decode(mapping, hosts.len() as u32).as_deref(), Some(hosts), "{mapping}");
    }
}

#[test]
fn a_malformed_mapping_tells_nothing() {
    for blocks in [
        "",
        "()",
        "(0,1)",
        "(0,1,1,1)",
        "(0,0,1)",
        "(0,1,0)",
        "(-1,1,1)",
        "(4294967295,2,1)",
        "(0,1,1",
        "[0]x0",
        "[]x2",
        "[0]",
    ] {
        assert_eq!(decode(&format!("(vector,{blocks})"), 4), None, "{blocks}");
    }
}
