//! This host's network interfaces, and listening on them.

use std::cmp::Reverse;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::{fs, io};

use if_addrs::{IfAddr, Interface, get_if_addrs};
use ipnet::IpNet;
use rustix::net::{self, sockopt};
use tutti_sys::StdioGuard;
use tutti_sys::machine;

use crate::{Address, socket};

/// The networks that this host is on, each with the host's own address.
pub fn networks() -> io::Result<Vec<IpNet>> {
    let network = |interface: &Interface| match &interface.addr {
        IfAddr::V4(it) => IpNet::new(it.ip.into(), it.prefixlen).ok(),
        IfAddr::V6(it) => IpNet::new(it.ip.into(), it.prefixlen).ok(),
    };
    Ok(get_if_addrs()?.iter().filter_map(network).collect())
}

/// Listens on a free port of all interfaces, or of the one that `pinned` names: by name, address or subnet.
pub fn listen(pinned: Option<&str>) -> io::Result<(TcpListener, Address)> {
    let _guard = StdioGuard::hold();
    let interfaces = by_promise()?;
    let (listener, machine, ips) = if let Some(pinned) = pinned {
        let ip = find(pinned, &interfaces)?;
        (bind(ip)?, 0, vec![ip])
    } else {
        // A kernel may be built without IPv6.
        let listener = bind(Ipv6Addr::UNSPECIFIED.into()).or_else(|_| bind(Ipv4Addr::UNSPECIFIED.into()))?;
        let usable = interfaces.iter().filter(|it| !it.is_loopback() && it.is_oper_up());
        (listener, machine(), usable.map(Interface::ip).collect())
    };
    let port = listener.local_addr()?.port();
    Ok((listener, Address::new(machine, port, ips)))
}

/// Hardware goes before bridges and tunnels, and faster hardware before slower.
fn promise(interface: &Interface) -> (Option<i64>, bool, bool) {
    let folder = Path::new("/sys/class/net").join(&interface.name);
    let speed = || fs::read_to_string(folder.join("speed")).ok()?.trim().parse().ok();
    let hardware = folder.join("device").exists().then(|| speed().unwrap_or(0));
    (hardware, !interface.is_p2p(), interface.ip().is_ipv4())
}

/// The address of the best interface that `pinned` names: by name, address or subnet.
pub fn pinned_address(pinned: &str) -> io::Result<IpAddr> {
    find(pinned, &by_promise()?)
}

fn by_promise() -> io::Result<Vec<Interface>> {
    let mut interfaces = get_if_addrs()?;
    interfaces.sort_by_cached_key(|interface| Reverse(promise(interface)));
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

fn bind(ip: IpAddr) -> io::Result<TcpListener> {
    let socket = socket::open(ip)?;
    if ip.is_ipv6() {
        sockopt::set_ipv6_v6only(&socket, false)?;
    }
    net::bind(&socket, &SocketAddr::new(ip, 0))?;
    // The kernel cuts this down to its limit.
    net::listen(&socket, i32::MAX)?;
    Ok(socket.into())
}
