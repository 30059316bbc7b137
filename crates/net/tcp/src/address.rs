//! Where a process listens, and in which order to try that from here.

use std::cmp::Reverse;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ipnet::IpNet;
use tutti_sys::machine;

/// All the ways to one listener. As text it is `MACHINE/PORT/IP,IP`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// The machine whose loopback leads there, or 0.
    machine: u64,
    port: u16,
    /// The best first.
    ips: Vec<IpAddr>,
}

impl Address {
    /// The longest text, so that the name of a port fits the 256 bytes that MPICH's ABI gives it.
    pub const MAX_LEN: usize = 190;

    pub(crate) fn new(machine: u64, port: u16, ips: Vec<IpAddr>) -> Self {
        let mut address = Self { machine, port, ips };
        while address.to_string().len() > Self::MAX_LEN {
            address.ips.pop();
        }
        address
    }

    /// Reads the text form.
    pub fn parse(text: &str) -> Option<Self> {
        let (machine, rest) = text.split_once('/').filter(|_| text.len() <= Self::MAX_LEN)?;
        let (port, ips) = rest.split_once('/')?;
        Some(Self {
            machine: u64::from_str_radix(machine, 16).ok()?,
            port: port.parse().ok()?,
            ips: ips.split_terminator(',').map(str::parse).collect::<Result<_, _>>().ok()?,
        })
    }

    /// Whether the listener is on this machine.
    pub fn is_here(&self) -> bool {
        self.machine == machine()
    }

    /// What to connect to, best first, on a host with these networks where `last_good` has worked before.
    ///
    /// An address that this host has too, such as that of a container bridge, leads back here, so it comes last.
    pub(crate) fn candidates(&self, own: &[IpNet], last_good: Option<IpAddr>) -> Vec<SocketAddr> {
        let mut ips = if self.is_here() { vec![Ipv4Addr::LOCALHOST.into()] } else { self.ips.clone() };
        ips.sort_by_key(|ip| {
            let is_own = own.iter().any(|net| net.addr() == *ip);
            let has_worked =
                own.iter().any(|net| net.contains(ip) && last_good.is_some_and(|it| net.contains(&it)));
            (is_own, Reverse(has_worked), Reverse(own.iter().any(|net| net.contains(ip))))
        });
        ips.into_iter().map(|ip| (ip, self.port).into()).collect()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ips: Vec<String> = self.ips.iter().map(IpAddr::to_string).collect();
        write!(f, "{:x}/{}/{}", self.machine, self.port, ips.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_subnet_comes_first_and_ones_own_address_last() {
        let address = Address::parse("1/7/172.17.0.1,100.64.0.9,10.0.0.2,fd00::2").unwrap();
        let own = ["172.17.0.1/16", "10.0.0.1/24", "fd00::1/64"].map(|net| net.parse().unwrap());
        let order = |last_good| {
            address.candidates(&own, last_good).iter().map(|it| it.ip().to_string()).collect::<Vec<_>>()
        };
        assert_eq!(order(None), ["10.0.0.2", "fd00::2", "100.64.0.9", "172.17.0.1"]);
        assert_eq!(order("fd00::3".parse().ok())[0], "fd00::2");
    }

    #[test]
    fn any_number_of_interfaces_gives_a_text_that_reads_back() {
        for count in 0..40 {
            let ips = (0..count).map(|n| IpAddr::from([0xfd00 + n; 8])).collect();
            let address = Address::new(u64::MAX, u16::MAX, ips);
            assert_eq!(Address::parse(&address.to_string()), Some(address));
        }
    }
}
