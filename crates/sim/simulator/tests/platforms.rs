//! Files as people write them, right and wrong.

use std::fs;
use std::path::Path;

use tutti_sim_protocol::Profile;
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
fn a_cluster_zone_joins_its_members_at_its_backbone() {
    let platform = parse(
        "<zone id='z' routing='Cluster'><cabinet prefix='n' radical='1-2' speed='1' bw='1' lat='1'/>
         <host id='a' speed='1'/><host id='b' speed='1'/><host_link id='a' up='l' down='l'/>
         <link id='l' bandwidth='1'/><backbone id='core' bandwidth='1' latency='1'/></zone>",
    );
    let routes = [("n1", "n2"), ("a", "n1"), ("a", "a"), ("b", "a"), ("b", "b")];
    assert_eq!(
        routes.map(|(from, to)| route(platform.as_ref().unwrap(), from, to)),
        ["link_n1 (up); core; link_n2 (down)", "l; core; link_n1 (down)", "l; core", "core; l", "loopback"]
    );
}

#[test]
fn a_vivaldi_zone_adds_the_distance_between_peers_and_gateways() {
    let platform = parse(
        "<zone id='z' routing='Vivaldi'><peer id='p' speed='1' bw_in='1' bw_out='2' coordinates='0 0 1'/>
         <zone id='site' routing='Full'><host id='a' speed='1'/><router id='router_site' coordinates='-3 4 2'/>
         <link id='l' bandwidth='1'/><route src='a' dst='router_site'><link_ctn id='l'/></route></zone></zone>",
    );
    let (platform, mut links) = (platform.unwrap(), Vec::new());
    assert_eq!(route(&platform, "a", "p"), "l; link_p_DOWN; distance");
    platform.route(platform.host("p").unwrap(), platform.host("a").unwrap(), &mut links).unwrap();
    assert_eq!((links[0].bandwidth, links[1].latency), (2.0, 0.008));
}

#[test]
fn a_bypass_serves_one_way_and_the_innermost_is_taken() {
    let site = |n| {
        format!(
            "<zone id='z{n}' routing='Full'><zone id='in{n}' routing='None'><host id='h{n}' speed='1'/></zone></zone>"
        )
    };
    let join = |tag, zone, link| {
        format!(
            "<link id='{link}' bandwidth='1'/>
             <{tag} src='{zone}1' dst='{zone}2' gw_src='h1' gw_dst='h2'><link_ctn id='{link}'/></{tag}>"
        )
    };
    let routes = [
        join("zoneRoute", "z", "usual"),
        join("bypassZoneRoute", "z", "outer"),
        join("bypassASroute", "in", "inner"),
    ];
    for (count, expected) in [(1, "usual"), (2, "outer"), (3, "inner")] {
        let platform = parse(&format!("{}{}{}", site(1), site(2), routes[..count].concat())).unwrap();
        assert_eq!([route(&platform, "h1", "h2"), route(&platform, "h2", "h1")], [expected, "usual"]);
    }
}

/// Reads it from a file.
fn profile(text: &str) -> Result<Profile, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("speed"), text).unwrap();
    fs::write(
        folder.path().join("p.xml"),
        "<platform>\n<host id='a' speed='1' speed_file='speed'/></platform>",
    )
    .unwrap();
    let inside = format!("{}/", folder.path().display());
    let platform =
        Platform::load(&folder.path().join("p.xml")).map_err(|it| it.to_string().replace(&inside, ""))?;
    Ok(platform.host_info(platform.host("a").unwrap()).speed_profile.as_deref().unwrap().clone())
}

#[test]
fn a_profile_may_be_typed_in_any_usual_way() {
    for text in [
        "0 0.5\n2 1\nPERIODICITY 5\n",
        "\u{feff}# speeds\r\n\r\n  0\t.5  # half\r\n% more\r\n2e0 1\r\nloopafter 3",
        "Periodicity 5s\r0 0.5\r2000ms 1\r",
    ] {
        assert_eq!(
            profile(text),
            Ok(Profile { changes: vec![(0.0, 0.5), (2.0, 1.0)], period: Some(5.0) }),
            "{text}"
        );
    }
}

#[test]
fn a_wrong_profile_gives_both_files_and_lines() {
    for (text, expected) in [
        ("\r\n# one\r\n3 1\r\n2 1", "4: \"2\" must be 3 or later"),
        ("0 fast", "1: \"fast\" must be a number"),
        ("0 -1", "1: \"-1\" must be a number, 0 or more"),
        ("0 1\n5", "2: \"5\" must be a time and a value"),
        ("PERIODICITY 2\n3 1", "1: the period is 2, but must be above 0 and at least the last time, 3"),
        ("0 1\nLOOPAFTER 0", "2: the period is 0"),
    ] {
        let error = profile(text).unwrap_err();
        assert!(error.starts_with(&format!("p.xml:2: speed:{expected}")), "{error}");
    }
    let trace = "<trace id='t' periodicity='9'>\n0 1\n<!-- two\nlines -->\n1 x\n</trace>";
    let error = parse(&format!("{trace}<host id='a' speed='1'/><trace_connect trace='t' element='a'/>"));
    assert_eq!(error.err().unwrap(), "p.xml:6: \"x\" must be a number, 0 or more");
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
        ("<host id='a' speed='1' colour='x'/>".into(), "2: the attribute colour is not supported"),
        (
            "<host id='a' speed='1' state_file='x'/>".into(),
            "2: state_file of <host> is \"x\", but must be a file",
        ),
        (
            "<host id='a' speed='1,0f' pstate='1'/>".into(),
            "2: speed of <host> is \"1,0f\", but must be a speed above",
        ),
        (
            "<host id='a' speed='1,2'>\n<prop id='wattage_per_state' value='1:2'/></host>".into(),
            "3: wattage_per_state is",
        ),
        (
            "<link id='l' bandwidth='1'>\n<prop id='wattage_range' value='1'/></link>".into(),
            "3: wattage_range is",
        ),
        ("<peer id='a'/>".into(), "2: <peer> must lie in a zone whose routing is Vivaldi"),
        (
            "<zone id='z' routing='Vivaldi'>\n<host id='a' speed='1'/></zone>".into(),
            "3: coordinates of <host> is missing",
        ),
        (
            format!("{hosts}<host_link id='a' up='l' down='l'/>"),
            "3: <host_link> must lie in a zone whose routing is Cluster",
        ),
        (format!("{hosts}<trace_connect trace='t' element='a'/>"), "3: trace of <trace_connect> is \"t\""),
        ("<host id='a' speed='1'>\n<disk/></host>".into(), "3: read_bw of <disk> is missing"),
        ("<zone id='z' routing='Wifi'/>".into(), "2: routing of <zone> is \"Wifi\", but must be one of"),
        ("<config><prop id='smpi/os' value='1'/></config>".into(), "2: smpi/os is \"1\", but must be a list"),
        ("<config><prop id='smpi/o' value='1'/></config>".into(), "2: the setting smpi/o is not supported"),
        ("<zone id='z'>".into(), "3: this is not well-formed XML"),
        (String::new(), "1: the platform has no host"),
        ("<zone>".repeat(100_000), "2: elements may nest 64 deep at most"),
        (format!("{hosts}<bypassRoute/>"), "3: src of <bypassRoute> is missing"),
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
