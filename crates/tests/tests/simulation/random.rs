//! Random platforms that SimGrid accepts too.

use fastrand::Rng;

pub struct Case {
    pub platform: String,
    /// Each rank's.
    pub hosts: Vec<String>,
    pub pattern: &'static str,
    pub bytes: u32,
}

const PATTERNS: [&str; 8] =
    ["pingpong", "ring", "incast", "allpairs", "bisection", "drain", "fanout", "polling"];
const ROUTINGS: [&str; 3] = ["Floyd", "Dijkstra", "Full"];

struct Maker {
    random: Rng,
    hosts: Vec<String>,
    names: u32,
}

/// A host, a router or a zone.
struct Member {
    xml: String,
    name: String,
    gateway: String,
}

pub fn case(seed: u64) -> Case {
    let mut maker = Maker { random: Rng::with_seed(seed), hosts: Vec::new(), names: 0 };
    let kind = seed as usize % 8;
    let top = match kind {
        0..3 => maker.zone(ROUTINGS[kind], 0),
        3 => maker.zone("Floyd", 1),
        4 => maker.zone("Full", 2),
        _ => maker.cluster(kind - 4),
    };
    let Maker { mut random, hosts, .. } = maker;
    let head = "<?xml version='1.0'?>\n<!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">";
    Case {
        platform: format!("{head}\n<platform version='4.1'>\n{}</platform>\n", top.xml),
        hosts: (0..random.usize(4..12)).map(|_| random.choice(&hosts).unwrap().clone()).collect(),
        pattern: random.choice(PATTERNS).unwrap(),
        bytes: 2f64.powf(4.0 + 17.0 * random.f64()) as u32,
    }
}

impl Maker {
    fn name(&mut self, kind: &str) -> String {
        self.names += 1;
        format!("{kind}{}", self.names)
    }

    fn cable(&mut self, bandwidth: &str, latency: &str) -> String {
        format!("{bandwidth}='{}MBps' {latency}='{}us'", self.random.u32(50..2000), self.random.u32(1..100))
    }

    fn point(&mut self, is_host: bool) -> Member {
        let name = self.name(if is_host { "host" } else { "router" });
        self.hosts.extend(is_host.then(|| name.clone()));
        let xml = if is_host {
            format!("<host id='{name}' speed='1Gf'/>\n")
        } else {
            format!("<router id='{name}'/>\n")
        };
        Member { xml, gateway: name.clone(), name }
    }

    /// Flat, a torus, a fat tree or a dragonfly.
    fn cluster(&mut self, topology: usize) -> Member {
        let (name, [a, b, c]) = (self.name("cluster"), [(); 3].map(|()| self.random.u32(2..5)));
        let shaped = |topology, parameters| format!("topology='{topology}' topo_parameters='{parameters}'");
        let (count, mut more) = match topology {
            0 => (a, format!("router_id='{name}-gate' {}", self.cable("bb_bw", "bb_lat"))),
            1 => (a * b * c, shaped("TORUS", format!("{a},{b},{c}"))),
            2 => (a * b * 2, shaped("FAT_TREE", format!("3;{a},{b},2;1,{c},2;1,1,{a}"))),
            _ => (2 * a * b * 2, shaped("DRAGONFLY", format!("2,{c};{a},2;{b},1;2"))),
        };
        // SimGrid gives a torus's host no other route to itself.
        if topology == 1 || self.random.bool() {
            more += &format!(" {}", self.cable("loopback_bw", "loopback_lat"));
        }
        // It gives the limiters of a fat tree names that clash.
        if topology != 2 && self.random.bool() {
            more += &format!(" limiter_link='{}MBps'", self.random.u32(100..3000));
        }
        if self.random.bool() {
            more += " sharing_policy='SHARED'";
        }
        self.hosts.extend((0..count).map(|number| format!("{name}-{number}")));
        let (cable, last) = (self.cable("bw", "lat"), count - 1);
        let xml = format!(
            "<cluster id='{name}' prefix='{name}-' suffix='' radical='0-{last}' speed='1Gf' {cable} {more}/>\n"
        );
        Member { xml, gateway: format!("{name}-gate"), name }
    }

    fn member(&mut self, number: usize, depth: u32) -> Member {
        let routing = self.random.choice(ROUTINGS).unwrap();
        match depth {
            0 => self.point(number % 3 != 2),
            _ if self.random.u8(..3) == 0 => self.cluster(0),
            _ => self.zone(routing, depth - 1),
        }
    }

    /// With so many levels of zones inside it.
    fn zone(&mut self, routing: &str, depth: u32) -> Member {
        let count = self.random.usize(if depth == 0 { 3..9 } else { 2..5 });
        let members: Vec<Member> = (0..count).map(|number| self.member(number, depth)).collect();
        let (mut links, mut routes, mut hops) = (String::new(), String::new(), Vec::new());
        for _ in 0..2 * count {
            let (name, policy) =
                (self.name("link"), self.random.choice(["SHARED", "SPLITDUPLEX", "FATPIPE"]).unwrap());
            links += &format!(
                "<link id='{name}' {} sharing_policy='{policy}'/>\n",
                self.cable("bandwidth", "latency")
            );
            hops.push(format!(
                "<link_ctn id='{name}'{}/>",
                if policy == "SPLITDUPLEX" { " direction='UP'" } else { "" }
            ));
        }
        for (place, to) in members.iter().enumerate().skip(1) {
            // A tree joins all members, and further routes make for a choice.
            let parent = self.random.usize(..place);
            for (other, from) in members[..place].iter().enumerate() {
                if routing == "Full" || other == parent || self.random.u8(..4) == 0 {
                    let length = self.random.usize(1..3);
                    let path: String = self.random.choose_multiple(hops.iter().cloned(), length).concat();
                    let ends = format!("src='{}' dst='{}'", from.name, to.name);
                    routes += &match depth {
                        0 => format!("<route {ends}>{path}</route>\n"),
                        _ => format!(
                            "<zoneRoute {ends} gw_src='{}' gw_dst='{}'>{path}</zoneRoute>\n",
                            from.gateway, to.gateway
                        ),
                    };
                }
            }
        }
        let (name, inside) =
            (self.name("zone"), members.iter().map(|member| &member.xml[..]).collect::<String>());
        let xml = format!("<zone id='{name}' routing='{routing}'>\n{inside}{links}{routes}</zone>\n");
        Member { xml, name, gateway: self.random.choice(members).unwrap().gateway }
    }
}
