//! The platform's text: hosts around one switch, each with a link to itself.

use std::collections::HashSet;

use super::fit::{Factors, Fit, Link};
use super::measure::Host;

fn factors(steps: &Factors) -> String {
    steps.iter().map(|(bound, factor)| format!("{bound}:{factor:.3e}")).collect::<Vec<_>>().join(";")
}

/// `unshared` is its policy if its two directions are not in each other's way.
fn link(id: &str, link: &Link, unshared: &str) -> String {
    let Link { latency, bandwidth, is_shared } = link;
    let (megabytes, nanoseconds) = (bandwidth / 1e6, latency * 1e9);
    let sharing = if *is_shared { "SHARED" } else { unshared };
    format!(
        r#"<link id="{id}" bandwidth="{megabytes:.3}MBps" latency="{nanoseconds:.3}ns" sharing_policy="{sharing}"/>"#
    )
}

pub fn platform(own_speed: f64, hosts: &[Host], fit: &Fit) -> String {
    let speed = |flops: f64| format!("{:.1}Mf", flops / 1e6);
    let settings = [
        ("smpi/host-speed", speed(own_speed)),
        ("smpi/async-small-thresh", "65536".into()),
        // SimGrid's 100 us would be most of the time of any program that polls.
        ("smpi/test", "1e-7".into()),
        ("smpi/iprobe", "1e-7".into()),
        ("network/crosstraffic", "no".into()),
        ("network/TCP-gamma", "0".into()),
        ("network/latency-factor", factors(&fit.latency_factors)),
        ("network/bandwidth-factor", factors(&fit.bandwidth_factors)),
    ];
    let settings = settings.map(|(id, value)| format!(r#"<prop id="{id}" value="{value}"/>"#));
    let (mut members, mut routes, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    // A route has two of these.
    let cable = fit.between.as_ref().map(|link| Link { latency: link.latency / 2.0, ..*link });
    for host in hosts.iter().filter(|host| seen.insert(&host.name)) {
        let name = host.name.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
        members.push(format!(r#"<host id="{name}" speed="{}" core="{}"/>"#, speed(host.speed), host.cores));
        members.push(link(&format!("{name} memory"), &fit.within, "FATPIPE"));
        routes.push(format!(r#"<route src="{name}" dst="{name}"><link_ctn id="{name} memory"/></route>"#));
        if let Some(cable) = &cable {
            let direction = if cable.is_shared { "" } else { r#" direction="UP""# };
            let hop = format!(r#"<link_ctn id="{name} cable"{direction}/>"#);
            members.push(link(&format!("{name} cable"), cable, "SPLITDUPLEX"));
            routes.push(format!(r#"<route src="{name}" dst="the switch">{hop}</route>"#));
        }
    }
    let (settings, zone) = (settings.join("\n    "), [members, routes].concat().join("\n    "));
    format!(
        r#"<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <!-- Measured by tutti calibrate. -->
  <config>
    {settings}
  </config>
  <zone id="measured" routing="Dijkstra">
    <router id="the switch"/>
    {zone}
  </zone>
</platform>
"#
    )
}
