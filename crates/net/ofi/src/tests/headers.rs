//! The declarations against libfabric's own headers.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::ffi::*;

fn compiles(source: &str) -> bool {
    let compiler = Command::new("cc").args(["-fsyntax-only", "-xc", "-"]).stdin(Stdio::piped()).spawn();
    let mut compiler = compiler.expect("Rust links with cc");
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    compiler.wait().unwrap().success()
}

#[test]
fn constants_and_layouts_are_those_of_the_headers() {
    let includes = ["netinet/in", "rdma/fi_atomic", "rdma/fi_cm", "rdma/fi_tagged"];
    let includes = includes.map(|name| format!("#include <{name}.h>\n")).concat();
    if !compiles(&includes) {
        return super::skip("libfabric-dev");
    }
    let mut claims: Vec<_> = CONSTANTS.iter().map(|(name, value)| format!("{name} == {value}ULL")).collect();
    for (record, field, offset, size) in FIELDS {
        let field = field.trim_start_matches("r#");
        claims.push(format!("offsetof(struct {record}, {field}) == {offset}"));
        claims.push(format!("sizeof(((struct {record} *)0)->{field}) == {size}"));
    }
    // These are allocated here, so they must be whole.
    for (record, size) in [
        ("fi_av_attr", size_of::<fi_av_attr>()),
        ("fi_cq_attr", size_of::<fi_cq_attr>()),
        ("fi_cq_msg_entry", size_of::<fi_cq_msg_entry>()),
        ("fi_msg_rma", size_of::<fi_msg_rma>()),
        ("fi_context2", size_of::<fi_context2>()),
    ] {
        claims.push(format!("sizeof(struct {record}) == {size}"));
    }
    let checks: String =
        claims.iter().map(|claim| format!("_Static_assert({claim}, \"{claim}\");\n")).collect();
    assert!(compiles(&format!("{includes}{checks}")));
}
