//! Files as people write them, right and wrong.

use std::path::Path;

use tutti_simulator::platform::{Platform, Processor};

fn parse(body: &str) -> Result<Platform, String> {
    let text = format!("<platform version='4.1'>\n{body}\n</platform>");
    Platform::parse(&text, "p.xml").map_err(|error| error.to_string())
}

fn route(platform: &Platform, from: &str, to: &str) -> String {
    let mut links = Vec::new();
    match platform.route(platform.host(from).unwrap(), platform.host(to).unwrap(), &mut links) {
        Ok(()) => links.iter().map(|link| platform.link_name(link.id)).collect::<Vec<_>>().join("; "),
        Err(error) => error.to_string(),
    }
}

const CLUSTER: &str = "<cluster id='c' prefix='n' speed='1Gf' bw='1GBps' lat='1us'";

#[test]
fn the_examples_join_their_first_and_last_hosts() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../examples/platforms");
    for file in folder.read_dir().unwrap() {
        let platform = Platform::load(&file.unwrap().path()).unwrap();
        let (hosts, mut links) = (platform.hosts().collect::<Vec<_>>(), Vec::new());
        platform.route(hosts[0], hosts[hosts.len() - 1], &mut links).unwrap();
        assert!(links.len() > 1);
    }
}

#[test]
fn a_file_may_be_saved_in_any_usual_way() {
    let text = "\u{feff}\r\n<?xml version='1.0'?>\r\n<!DOCTYPE platform SYSTEM 'simgrid.dtd'>\r\n<platform>\r\n\
        <!-- a comment --><AS id='z' routing='full'><prop id='owner' value='us'/>\r\n\
        <route src='a' dst='b'><link_ctn id='l_DOWN'/></route>\
        <host id='a' speed='1Gf, 2.5e3 Mf' pstate='1' core='4'/><host id='b' speed='3megaflops'/>\
        <link id='l' bandwidth='8Kibps' latency='2m' sharing_policy='fullduplex'/></AS></platform>";
    let (platform, mut links) = (Platform::parse(text, "p.xml").unwrap(), Vec::new());
    let [a, b] = ["a", "b"].map(|name| platform.host(name).unwrap());
    assert_eq!(platform.processor(a), Some(Processor { speed: 2.5e9, cores: 4 }));
    assert_eq!(platform.processor(b), Some(Processor { speed: 3e6, cores: 1 }));
    platform.route(a, b, &mut links).unwrap();
    assert_eq!((links[0].bandwidth, links[0].latency), (1024.0, 120.0));
    assert_eq!([route(&platform, "a", "b"), route(&platform, "b", "a")], ["l (down)", "l (up)"]);
}

#[test]
fn only_floyd_and_dijkstra_chain_routes() {
    let missing = "the platform has no route from a to c: one is missing in the zone z";
    for (routing, expected) in [("Floyd", "x; y"), ("Dijkstra", "x; y"), ("Full", missing)] {
        let platform = parse(&format!(
            "<zone id='z' routing='{routing}'><host id='a' speed='1'/><router id='b'/><host id='c' speed='1'/>
             <link id='x' bandwidth='1'/><link id='y' bandwidth='1'/>
             <route src='a' dst='b'><link_ctn id='x'/></route><route src='c' dst='b'><link_ctn id='y'/></route>
             </zone>"
        ));
        let platform = platform.unwrap();
        assert_eq!([route(&platform, "a", "c"), route(&platform, "c", "c")], [expected, "loopback"]);
    }
}

#[test]
fn a_large_cluster_stores_no_routes() {
    let platform =
        parse(&format!("{CLUSTER} radical='0-99999' topology='TORUS' topo_parameters='1000,100'/>"));
    assert_eq!(route(&platform.unwrap(), "n0", "n99001"), "c: n0 to n1 (up); c: n99001 to n1 (down)");
}

#[test]
fn config_sets_the_model() {
    let config =
        "<config><prop id='smpi/bw-factor' value='100:2;0:0.5'/><prop id='network/TCP-gamma' value='0'/>
                  <prop id='contexts/stack-size' value='64'/></config><host id='a' speed='1'/>";
    let config = parse(config).unwrap().config;
    assert_eq!([100.0, 101.0].map(|size| config.bandwidth_factors.at(size)), [0.5, 2.0]);
    assert_eq!(config.window, 0.0);
}

#[test]
fn a_setting_overrules_the_file() {
    let config = "<config><prop id='network/weight-S' value='7'/><prop id='smpi/or' value='0:1:0'/></config>";
    let mut platform = parse(&format!("{config}<host id='a' speed='1'/>")).unwrap();
    platform.configure("smpi/or:100:-1us:1us;10:2:0.5").unwrap();
    assert_eq!(
        [0, 100, 101].map(|len| platform.config.overheads.receive.at(len)),
        [2.0, 52.0, -1e-6 + 1e-6 * 101.0]
    );
    platform.configure("network/model:LV08").unwrap();
    assert_eq!((platform.config.latency_factors.at(1.0), platform.config.weight_size), (13.01, 7.0));
    let mut error = |setting| platform.configure(setting).unwrap_err().to_string();
    assert_eq!(error("smpi/or"), "the setting \"smpi/or\" must have the form name:value");
    assert_eq!(error("network/model:ns-3"), "network/model is \"ns-3\", but must be SMPI, LV08 or CM02");
}

#[test]
fn an_entity_may_hold_text_but_no_elements() {
    let parse = |value: &str| {
        let body = "<platform><host id='a' speed='&e;'/></platform>";
        Platform::parse(&format!("<!DOCTYPE platform [\n<!ENTITY e '{value}'>]>{body}"), "p.xml")
    };
    assert!(parse("1Gf").is_ok());
    let error = parse("<zone/>").err().unwrap().to_string();
    assert!(error.starts_with("p.xml:2: an <!ENTITY> may hold text"), "{error}");
}

#[test]
fn errors_give_file_line_and_cause() {
    let hosts = "<host id='a' speed='1'/><host id='b' speed='1'/><link id='l' bandwidth='1'/>\n";
    let ab = "<route src='a' dst='b'><link_ctn id='l'/></route>";
    let cases = [
        ("<host id='a'\nspeed='1GHz'/>".into(), "3: speed of <host> is \"1GHz\", but must be a speed"),
        ("<host id='a'/>".into(), "2: speed of <host> is missing"),
        ("<link id='l' bandwidth='1e999Bps'/>".into(), "2: bandwidth of <link> is \"1e999Bps\""),
        ("<host id='a' speed='1' state_file='x'/>".into(), "2: the attribute state_file is not supported"),
        ("<host id='a' speed='1'>\n<disk/></host>".into(), "3: <disk> is not supported in <host>"),
        (
            "<zone id='z' routing='Vivaldi'/>".into(),
            "2: routing of <zone> is \"Vivaldi\", but must be one of",
        ),
        ("<config><prop id='smpi/os' value='1'/></config>".into(), "2: smpi/os is \"1\", but must be a list"),
        ("<config><prop id='smpi/o' value='1'/></config>".into(), "2: the setting smpi/o is not supported"),
        ("<zone id='z'>".into(), "3: this is not well-formed XML"),
        (String::new(), "1: the platform has no host"),
        ("<zone>".repeat(100_000), "2: elements may nest 64 deep at most"),
        (format!("{hosts}<bypassRoute/>"), "3: <bypassRoute> is not supported"),
        (format!("{hosts}<router id='a'/>"), "3: there is already a host or router named a"),
        (format!("{hosts}{ab}\n{ab}"), "4: there is already a route from a to b"),
        (format!("{hosts}{}", ab.replace("'l'", "'m'")), "3: id of <link_ctn> is \"m\""),
        (format!("{hosts}{}", ab.replace("'b'", "'c'")), "3: dst of <route> is \"c\""),
        (format!("{CLUSTER} radical='0-4000000000'/>"), "2: radical of <cluster> is \"0-4000000000\""),
        (format!("{CLUSTER} radical='0-6' topology='TORUS' topo_parameters='4,2'/>"), "2: radical of"),
        (
            format!("{CLUSTER} radical='0-7' topology='FAT_TREE' topo_parameters='2;8'/>"),
            "2: topo_parameters",
        ),
    ];
    for (body, expected) in cases {
        let error = parse(&body).err().unwrap();
        assert!(error.starts_with(&format!("p.xml:{expected}")), "{error}");
    }
}

#[test]
fn text_that_would_take_memory_out_of_proportion_is_refused() {
    let entities = format!(
        "<!DOCTYPE p [<!ENTITY e '{}'>]><platform a='{}'/>",
        "x".repeat(1 << 16),
        "&e;".repeat(1 << 16)
    );
    let marks = format!("<platform>{}</platform>", "<a/>".repeat(1 << 21));
    for (text, cause) in
        [(entities, "p.xml:1: entities may expand to 256 MiB"), (marks, "p.xml:1: over one in 6")]
    {
        let error = Platform::parse(&text, "p.xml").err().unwrap().to_string();
        assert!(error.starts_with(cause), "{error}");
    }
}
