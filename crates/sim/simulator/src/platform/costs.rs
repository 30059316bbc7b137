//! The settings that SimGrid has no names for. It ignores them as properties of a zone, where `tutti calibrate` puts them.

use tutti_sim_protocol::Costs;

use crate::platform::config::{overhead, switch};
use crate::platform::units::TIME;
use crate::platform::{Config, Factors};

/// How their names begin.
pub const PREFIX: &str = "tutti/";

impl Config {
    /// Takes a name without the prefix. Gives whether there is such a setting, or else what the value should have been.
    pub(crate) fn set_cost(&mut self, name: &str, value: &str) -> Result<bool, &'static str> {
        let Costs { within, between, collective, copy, reduce, cpu_threshold, has_slots } =
            self.costs.get_or_insert_default();
        let cost = match name.split_once('/').unwrap_or((name, "")) {
            ("within", "latency-factor") => {
                return Factors::parse(value).map(|it| self.host_factors[0] = Some(it)).and(Ok(true));
            }
            ("within", "bandwidth-factor") => {
                return Factors::parse(value).map(|it| self.host_factors[1] = Some(it)).and(Ok(true));
            }
            ("slots", "") => return switch(value).map(|is_on| *has_slots = is_on).and(Ok(true)),
            ("cpu-threshold", "") => return TIME.parse(value).map(|it| *cpu_threshold = it).and(Ok(true)),
            ("collective", "") => collective,
            ("copy", "") => &mut copy.alone,
            ("copy", "shared") => &mut copy.shared,
            ("reduce", "") => &mut reduce.alone,
            ("reduce", "shared") => &mut reduce.shared,
            (path @ ("within" | "between"), name) => {
                let costs = if path == "within" { within } else { between }.by_name();
                let Some((_, cost)) = costs.into_iter().find(|it| it.0 == name) else { return Ok(false) };
                cost
            }
            _ => return Ok(false),
        };
        *cost = overhead(value)?;
        Ok(true)
    }

    /// The factors of the latency and of the bandwidth.
    pub(crate) fn factors(&self, is_one_host: bool) -> [&Factors; 2] {
        let [latency, bandwidth] = self.host_factors.each_ref().map(|it| it.as_ref().filter(|_| is_one_host));
        [latency.unwrap_or(&self.latency_factors), bandwidth.unwrap_or(&self.bandwidth_factors)]
    }
}
