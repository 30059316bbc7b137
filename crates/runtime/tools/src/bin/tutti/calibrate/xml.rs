//! The platform's text: hosts around one switch, each with a link to itself.

use std::collections::HashSet;

use tutti_sim_protocol::{Costs, Overhead, Segment};

use super::fit::{Factors, Fit, Link};
use super::measure::{EAGER, Host};

fn factors(steps: &Factors) -> String {
    steps.iter().map(|(bound, factor)| format!("{bound}:{factor:.3e}")).collect::<Vec<_>>().join(";")
}

fn lines(cost: &Overhead) -> String {
    let line = |Segment { above, seconds, seconds_per_byte }: &_| {
        format!("{above}:{seconds:.4e}:{seconds_per_byte:.4e}")
    };
    cost.0.iter().map(line).collect::<Vec<_>>().join(";")
}

fn link(id: &str, latency: f64, bandwidth: f64, sharing: &str) -> String {
    let (megabytes, nanoseconds) = (bandwidth / 1e6, latency * 1e9);
    format!(
        r#"<link id="{id}" bandwidth="{megabytes:.3}MBps" latency="{nanoseconds:.3}ns" sharing_policy="{sharing}"/>"#
    )
}

fn property(id: &str, value: &str) -> String {
    format!(r#"<prop id="{id}" value="{value}"/>"#)
}

/// What SimGrid has no names for. It ignores the properties of a zone, but would refuse them in `<config>`.
fn own_properties(costs: Costs, host_link: Option<&Link>) -> Vec<String> {
    let Costs { within, between, collective, copy, reduce, cpu_threshold, has_slots } = costs;
    let mut values = vec![("slots".to_owned(), if has_slots { "yes" } else { "no" }.to_owned())];
    values.push(("cpu-threshold".into(), format!("{cpu_threshold:e}")));
    for (name, cost) in [
        ("collective", collective),
        ("copy", copy.alone),
        ("copy/shared", copy.shared),
        ("reduce", reduce.alone),
        ("reduce/shared", reduce.shared),
    ] {
        values.push((name.into(), lines(&cost)));
    }
    for (path, mut costs) in [("within", within), ("between", between)] {
        values.extend(costs.by_name().map(|(name, cost)| (format!("{path}/{name}"), lines(cost))));
    }
    if let Some(link) = host_link {
        values.push(("within/latency-factor".into(), factors(&link.latency_factors)));
        values.push(("within/bandwidth-factor".into(), factors(&link.bandwidth_factors)));
    }
    let given = values.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(name, value)| property(&format!("tutti/{name}"), &value)).collect()
}

pub fn platform(own_speed: f64, hosts: &[Host], Fit { within, between, costs }: Fit) -> String {
    let (speed, main) = (|flops: f64| format!("{:.1}Mf", flops / 1e6), between.as_ref().unwrap_or(&within));
    let settings = [
        ("smpi/host-speed", speed(own_speed)),
        ("smpi/async-small-thresh", (EAGER + 1).to_string()),
        ("smpi/send-is-detached-thresh", (EAGER + 1).to_string()),
        // SimGrid's 100 us would be most of the time of any program that polls.
        ("smpi/test", "1e-7".into()),
        ("smpi/iprobe", "1e-7".into()),
        ("network/crosstraffic", "no".into()),
        ("network/TCP-gamma", "0".into()),
        ("smpi/lat-factor", factors(&main.latency_factors)),
        ("smpi/bw-factor", factors(&main.bandwidth_factors)),
    ];
    let settings = settings.map(|(id, value)| property(id, &value));
    let properties = own_properties(costs, between.as_ref().map(|_| &within));
    let (mut members, mut routes) = (vec![r#"<router id="the switch"/>"#.to_owned()], Vec::new());
    let mut seen = HashSet::new();
    for host in hosts.iter().filter(|host| seen.insert(&host.name)) {
        let name = host.name.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
        members.push(format!(r#"<host id="{name}" speed="{}" core="{}"/>"#, speed(host.speed), host.cores));
        members.push(link(&format!("{name} memory"), within.latency, within.bandwidth, "SHARED"));
        routes.push(format!(
            r#"<route src="{name}" dst="{name}" symmetrical="NO"><link_ctn id="{name} memory"/></route>"#
        ));
        if let Some(cable) = &between {
            let hop = format!(r#"<link_ctn id="{name} cable" direction="UP"/>"#);
            // A route has two of these.
            members.push(link(&format!("{name} cable"), cable.latency / 2.0, cable.bandwidth, "SPLITDUPLEX"));
            routes.push(format!(r#"<route src="{name}" dst="the switch">{hop}</route>"#));
        }
    }
    let (settings, zone) = (settings.join("\n    "), [properties, members, routes].concat().join("\n    "));
    format!(
        r#"<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <!-- Measured by tutti calibrate. -->
  <config>
    {settings}
  </config>
  <zone id="measured" routing="Dijkstra">
    {zone}
  </zone>
</platform>
"#
    )
}
