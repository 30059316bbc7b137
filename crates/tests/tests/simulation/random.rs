//! Random platforms that SimGrid accepts too.

use fastrand::Rng;

pub struct Case {
    pub platform: String,
    /// The name and the text of each file that it names.
    pub files: Vec<(String, String)>,
    /// Each rank's.
    pub hosts: Vec<String>,
    /// Of the program.
    pub arguments: Vec<String>,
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
    /// SimGrid sends a bypass that starts at its own gateway through that one's loopback, which this kind lacks.
    has_central_router: bool,
}

/// For `patterns.c`.
pub fn case(seed: u64) -> Case {
    let (mut maker, kind) = (Maker::new(seed), seed as usize % 10);
    let top = match kind {
        0..3 => maker.zone(ROUTINGS[kind], 0),
        3 => maker.zone("Floyd", 1),
        4 => maker.zone("Full", 2),
        5 => maker.cluster_zone(),
        6 => maker.vivaldi_zone(),
        _ => maker.cluster(kind - 6),
    };
    let config = if seed.is_multiple_of(3) {
        format!("<config>{}</config>\n", maker.overheads())
    } else {
        String::new()
    };
    let Maker { mut random, hosts, .. } = maker;
    Case {
        platform: document(&(config + &top.xml)),
        files: Vec::new(),
        hosts: (0..random.usize(4..12)).map(|_| random.choice(&hosts).unwrap().clone()).collect(),
        arguments: vec![
            random.choice(PATTERNS).unwrap().into(),
            (2f64.powf(4.0 + 17.0 * random.f64()) as u32).to_string(),
        ],
    }
}

/// For `steps.c`: hosts and links with profiles and wattages, and hosts with overheads of their own.
pub fn changing_case(seed: u64) -> Case {
    let (mut maker, mut files) = (Maker::new(seed), Vec::new());
    let (count, mut xml, mut routes, mut traces) =
        (maker.random.usize(2..5), String::new(), String::new(), String::new());
    for to in 0..count {
        let overheads = if maker.random.bool() { maker.overheads() } else { String::new() };
        let [cores, state, idle] = [1..4, 0..2, 50..100].map(|range| maker.random.u32(range));
        maker.hosts.extend(vec![format!("h{to}"); maker.random.usize(1..=cores as usize)]);
        xml += &format!(
            "<host id='h{to}' speed='1Gf,600Mf' pstate='{state}' core='{cores}'>{overheads}
             <prop id='wattage_per_state' value='{idle}:120:200,{idle}:150'/></host>\n"
        );
        // No fatpipes: where one is full, SimGrid may hold back its other transfers too.
        let mut cable = maker.cable("bandwidth", "latency");
        if seed.is_multiple_of(2) {
            cable = "bandwidth='10MBps' latency='200ms'".into();
            for (quantity, typical) in [("bandwidth", 1e7), ("latency", 0.2)] {
                cable += &format!(" {quantity}_file='l{to}.{quantity}'");
                files.push((format!("l{to}.{quantity}"), maker.profile(typical).0));
            }
        }
        xml += &format!("<link id='l{to}' {cable}><prop id='wattage_range' value='1:{idle}'/></link>\n");
        for from in 0..to {
            routes += &format!(
                "<route src='h{from}' dst='h{to}'><link_ctn id='l{from}'/><link_ctn id='l{to}'/></route>\n"
            );
        }
        let (speeds, period) = maker.profile(1.0);
        traces += &format!(
            "<trace id='t{to}' periodicity='{period}'>\n{speeds}</trace>
             <trace_connect kind='SPEED' trace='t{to}' element='h{to}'/>\n"
        );
    }
    let bytes = maker.random.u32(if seed.is_multiple_of(2) { 1_000_000..3_000_000 } else { 0..200_000 });
    // SimGrid mishandles a transfer whose link changes while it waits out its latency. So that wait is cut short, and
    // the latency acts through the weights and the TCP window.
    let factor = if seed.is_multiple_of(2) { 1e-7 } else { 2.0 };
    let config = format!("<config><prop id='smpi/lat-factor' value='0:{factor}'/></config>");
    Case {
        platform: document(&format!("{config}<zone id='z' routing='Full'>\n{xml}{routes}</zone>\n{traces}")),
        files,
        hosts: maker.hosts,
        arguments: ["6".into(), (20 * bytes + 1000).to_string(), bytes.to_string()].into(),
    }
}

fn document(body: &str) -> String {
    let head = "<?xml version='1.0'?>\n<!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">";
    format!("{head}\n<platform version='4.1'>\n{body}</platform>\n")
}

fn route(tag: &str, from: &Member, to: &Member, hops: &str) -> String {
    let is_between_zones = from.gateway != from.name;
    let gateways = if is_between_zones {
        format!(" gw_src='{}' gw_dst='{}'", from.gateway, to.gateway)
    } else {
        String::new()
    };
    format!("<{tag} src='{}' dst='{}'{gateways}>{hops}</{tag}>\n", from.name, to.name)
}

impl Maker {
    fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), hosts: Vec::new(), names: 0 }
    }

    fn overheads(&mut self) -> String {
        let mut line = || format!("{}e-6:{}e-11", self.random.u32(..60), self.random.u32(..99));
        ["os", "ois", "or"]
            .map(|name| format!("<prop id='smpi/{name}' value='0:{};1420:{}'/>", line(), line()))
            .concat()
    }

    /// Three changes within a second, to values around `typical`, and a `periodicity` for a `<trace>` that holds them.
    fn profile(&mut self, typical: f64) -> (String, f64) {
        let (step, first) = (0.01 + 0.3 * self.random.f64().powi(2), f64::from(self.random.u8(..2)));
        let change =
            |number| format!("{} {}\n", (first + number) * step, typical * (0.3 + self.random.f64()));
        let changes = [0.0, 1.0, 2.0].map(change).concat();
        match self.random.u8(..4) {
            0 => (format!("{changes}PERIODICITY {}\n", 4.0 * step), -1.0),
            1 => (format!("{changes}LOOPAFTER {step}\n"), -1.0),
            2 => (changes, 4.0 * step),
            _ => (changes, -1.0),
        }
    }

    fn cluster_zone(&mut self) -> Member {
        let (name, router, host) = (self.name("zone"), self.point(false), self.point(true));
        let (policy, up, down) =
            self.random.choice([("SHARED", "", ""), ("SPLITDUPLEX", "_UP", "_DOWN")]).unwrap();
        let mut inside = format!(
            "{}{}<link id='{name}-l' {} sharing_policy='{policy}'/>
             <host_link id='{}' up='{name}-l{up}' down='{name}-l{down}'/>
             <cabinet id='c' prefix='{name}-' suffix='' radical='1-3' speed='1Gf' {}/>\n",
            router.xml,
            host.xml,
            self.cable("bandwidth", "latency"),
            host.name,
            self.cable("bw", "lat")
        );
        self.hosts.extend((1..=3).map(|number| format!("{name}-{number}")));
        if self.random.bool() {
            inside += &format!("<backbone id='{name}-b' {}/>\n", self.cable("bandwidth", "latency"));
        }
        let xml = format!("<zone id='{name}' routing='Cluster'>\n{inside}</zone>\n");
        Member { xml, name, gateway: router.name, has_central_router: true }
    }

    fn vivaldi_zone(&mut self) -> Member {
        let (name, mut inside, mut gateway) = (self.name("zone"), String::new(), String::new());
        let has_peers = self.random.u8(..3) > 0;
        for _ in 0..4 {
            gateway = self.name("peer");
            let [x, y, height] = [-0.5, -0.5, 0.01].map(|least| least + self.random.f64());
            let [bw_in, bw_out] = [(); 2].map(|()| self.random.u32(50..2000));
            let common = format!("id='{gateway}' speed='1Gf' coordinates='{x} {y} {height}'");
            inside += &match has_peers {
                true => format!("<peer {common} bw_in='{bw_in}MBps' bw_out='{bw_out}MBps'/>\n"),
                false => format!("<host {common}/>\n"),
            };
            self.hosts.push(gateway.clone());
        }
        let xml = format!("<zone id='{name}' routing='Vivaldi'>\n{inside}</zone>\n");
        Member { xml, name, gateway, has_central_router: false }
    }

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
        Member { xml, gateway: name.clone(), name, has_central_router: false }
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
        Member { xml, gateway: format!("{name}-gate"), name, has_central_router: true }
    }

    fn member(&mut self, number: usize, depth: u32) -> Member {
        let routing = self.random.choice(ROUTINGS).unwrap();
        match depth {
            0 => self.point(number % 3 != 2),
            _ => match self.random.u8(..7) {
                0 | 1 => self.cluster(0),
                2 | 3 => self.cluster_zone(),
                4 => self.vivaldi_zone(),
                _ => self.zone(routing, depth - 1),
            },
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
                    routes += &route(if depth == 0 { "route" } else { "zoneRoute" }, from, to, &path);
                }
                if (depth == 0 || from.has_central_router && to.has_central_router)
                    && self.random.u8(..3) == 0
                {
                    let tag = if depth == 0 { "bypassRoute" } else { "bypassZoneRoute" };
                    routes += &route(tag, to, from, self.random.choice(&hops).unwrap());
                }
            }
        }
        let (name, inside) =
            (self.name("zone"), members.iter().map(|member| &member.xml[..]).collect::<String>());
        let xml = format!("<zone id='{name}' routing='{routing}'>\n{inside}{links}{routes}</zone>\n");
        Member { xml, name, gateway: self.random.choice(members).unwrap().gateway, has_central_router: false }
    }
}
