//! The ports that this process has open, and the names that it has published.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use bstr::{BStr, BString};
use rustc_hash::FxHashMap;
use tutti_error::{Result, error};
use tutti_router::port::{Port, PortName, Service};

use crate::Process;

/// They belong to the process, not to a session.
#[derive(Default)]
pub(crate) struct Ports {
    open: Vec<Arc<Port>>,
    published: FxHashMap<BString, Service>,
}

pub(crate) fn parse_port(name: &BStr) -> Result<PortName> {
    PortName::parse(name)
        .ok_or_else(|| error!(Port, "port_name is {name:?}, but must be a name that MPI_Open_port gave"))
}

/// Why a port or a name could not be reached. `absent` is what it means that nobody listens.
pub(crate) fn explain(cause: &io::Error, absent: &str) -> String {
    if cause.kind() == ErrorKind::ConnectionRefused { absent.into() } else { cause.to_string() }
}

impl Process {
    pub(crate) fn new_port(&self) -> Result<Port> {
        Port::open(&self.settings).map_err(|cause| error!(Port, "cannot open a port: {cause}"))
    }

    /// `MPI_Open_port`
    pub fn open_port(&self) -> Result<String> {
        let port = self.new_port()?;
        let name = port.name().to_string();
        self.ports.borrow_mut().open.push(Arc::new(port));
        Ok(name)
    }

    pub(crate) fn port(&self, name: &BStr) -> Result<Arc<Port>> {
        let name = parse_port(name)?;
        let port = self.ports.borrow().open.iter().find(|port| *port.name() == name).cloned();
        port.ok_or_else(|| error!(Port, "port_name is \"{name}\", which this process does not have open"))
    }

    /// `MPI_Close_port`
    pub fn close_port(&self, name: &BStr) -> Result {
        let port = self.port(name)?;
        port.close();
        self.ports.borrow_mut().open.retain(|other| !Arc::ptr_eq(other, &port));
        Ok(())
    }

    /// `MPI_Publish_name`
    pub fn publish(&self, service: &BStr, port: &BStr) -> Result {
        let published = Service::publish(service, port);
        let refuse = |cause: &dyn Display| error!(Service, "cannot publish {service:?}: {cause}");
        let published = published.map_err(|cause| refuse(&cause))?;
        self.job.borrow_mut().publish(service, port).map_err(|cause| refuse(&cause))?;
        self.ports.borrow_mut().published.insert(service.into(), published);
        Ok(())
    }

    /// `MPI_Unpublish_name`
    pub fn unpublish(&self, service: &BStr) -> Result {
        let published = self.ports.borrow_mut().published.remove(service).map(drop);
        published.ok_or_else(|| {
            error!(Service, "service_name is {service:?}, which this process has not published")
        })?;
        self.job.borrow_mut().unpublish(service)
    }

    /// `MPI_Lookup_name`
    pub fn look_up(&'static self, service: &BStr) -> Result<Vec<u8>> {
        let name = service.to_vec();
        let here = self.wait_in_thread(move || Service::look_up(&name));
        if here.is_err()
            && let Some(port) = self.job.borrow_mut().look_up(service)?
        {
            return Ok(port);
        }
        here.map_err(|cause| {
            let absent = "no process of this user on this host, nor a rank of this mpiexec, has published it";
            let cause = explain(&cause, absent);
            error!(Name, "cannot look up {service:?}: {cause}")
        })
    }
}
