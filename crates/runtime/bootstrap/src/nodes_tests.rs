use super::from_mapping;

#[test]
fn a_mapping_repeats_until_all_ranks_are_placed() {
    let cases: [(&str, &[u32]); 5] = [
        ("(vector,(0,1,1))", &[0, 0, 0]),
        ("(vector,(0,2,2))", &[0, 0, 1, 1, 0]),
        ("(vector,(0,3,1))", &[0, 1, 2, 0, 1]),
        ("(vector,(7,1,2),(2,2,1),(7,1,1))", &[0, 0, 1, 2, 0, 0]),
        ("(vector,(0,4294967295,4294967295))", &[0, 0]),
    ];
    for (mapping, nodes) in cases {
        assert_eq!(from_mapping(mapping, nodes.len() as u32).as_deref(), Some(nodes), "{mapping}");
    }
}

#[test]
fn a_malformed_mapping_tells_nothing() {
    for blocks in
        ["", "()", "(0,1)", "(0,1,1,1)", "(0,0,1)", "(0,1,0)", "(-1,1,1)", "(4294967295,2,1)", "(0,1,1"]
    {
        assert_eq!(from_mapping(&format!("(vector,{blocks})"), 4), None, "{blocks}");
    }
}
