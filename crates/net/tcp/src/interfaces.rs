//! This host's network interfaces, and listening on them.

use std::cmp::Reverse;
use std::io;
use std::net::{IpAddr, TcpListener};

use if_addrs::{IfAddr, Interface, get_if_addrs};
use ipnet::IpNet;
use tutti_sys::socket::{CloseOnFork, tcp};
use tutti_sys::{StdioGuard, machine};

use crate::Address;

/// The networks that this host is on, each with the host's own address.
pub fn networks() -> io::Result<Vec<IpNet>> {
    let network = |interface: &Interface| match &interface.addr {
        IfAddr::V4(it) => IpNet::new(it.ip.into(), it.prefixlen).ok(),
        IfAddr::V6(it) => IpNet::new(it.ip.into(), it.prefixlen).ok(),
    };
    Ok(get_if_addrs()?.iter().filter_map(network).collect())
}

/// Listens on a free port of all interfaces, or of the one that `pinned` names: by name, address or subnet.
pub fn listen(pinned: Option<&str>) -> io::Result<(CloseOnFork<TcpListener>, Address)> {
    let _guard = StdioGuard::hold();
    let interfaces = best_first()?;
    let (listener, machine, ips) = if let Some(pinned) = pinned {
        let ip = find(pinned, &interfaces)?;
        (tcp::listen(ip)?, 0, vec![ip])
    } else {
        let listener = tcp::listen_everywhere(0)?;
        let usable = interfaces.iter().filter(|it| !it.is_loopback() && it.is_oper_up());
        (listener, machine(), usable.map(Interface::ip).collect())
    };
    let port = listener.local_addr()?.port();
    Ok((CloseOnFork::new(listener), Address::new(machine, port, ips)))
}

/// The address of the best interface that `pinned` names: by name, address or subnet.
pub fn pinned_address(pinned: &str) -> io::Result<IpAddr> {
    find(pinned, &best_first()?)
}

/// Hardware goes before bridges and tunnels, and faster hardware before slower.
fn best_first() -> io::Result<Vec<Interface>> {
    let mut interfaces = get_if_addrs()?;
    interfaces
        .sort_by_cached_key(|it| Reverse((tcp::hardware_speed(&it.name), !it.is_p2p(), it.ip().is_ipv4())));
    Ok(interfaces)
}

fn find(pinned: &str, interfaces: &[Interface]) -> io::Result<IpAddr> {
    let subnet = pinned.parse().ok().or_else(|| pinned.parse::<IpAddr>().ok().map(IpNet::from));
    let fits = |it: &&Interface| it.name == pinned || subnet.is_some_and(|subnet| subnet.contains(&it.ip()));
    interfaces.iter().find(fits).map(Interface::ip).ok_or_else(|| {
        let all: Vec<String> = interfaces.iter().map(|it| format!("{} ({})", it.name, it.ip())).collect();
        io::Error::other(format!("TUTTI_INTERFACE is {pinned:?}, but this host has only {}", all.join(", ")))
    })
}
