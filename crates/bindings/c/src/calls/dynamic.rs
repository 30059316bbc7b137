//! Dynamic processes: spawning, ports and names.

use std::ffi::c_char;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use bstr::BStr;
use tutti_error::{Class, Result, ensure};
use tutti_objects::{Comm, Command, Object, Spawned};

use super::comm::{CommOut, comm_free};
use super::info::copy_of;
use crate::args::{Argv, Array, Lazy, TextOut};
use crate::entry::{Call, class_code};
use crate::handle::{Handle, Hints, InfoCell};

pub fn comm_spawn<'a>(
    cx: &Call,
    command: Lazy<&'a BStr>,
    argv: Lazy<Argv<'a>>,
    maxprocs: Lazy<i32>,
    info: Lazy<Hints>,
    root: u32,
    comm: Rc<Comm>,
    intercomm: CommOut,
    array_of_errcodes: Array<i32>,
) -> Result {
    let commands = || {
        Ok(vec![Command {
            name: command()?,
            args: argv()?.0,
            maxprocs: maxprocs()?,
            hints: copy_of(info()?),
        }])
    };
    report(cx, comm.spawn(root, commands), intercomm, array_of_errcodes)
}

pub fn comm_spawn_multiple(
    cx: &Call,
    count: Lazy<usize>,
    array_of_commands: Lazy<Array<*mut c_char>>,
    array_of_argv: Lazy<Array<*mut *mut c_char>>,
    array_of_maxprocs: Lazy<Array<i32>>,
    array_of_info: Lazy<Array<Handle<InfoCell>>>,
    root: u32,
    comm: Rc<Comm>,
    intercomm: CommOut,
    array_of_errcodes: Array<i32>,
) -> Result {
    let commands = || {
        let (count, argvs) = (count()?, array_of_argv()?);
        ensure!(count > 0, Arg, "count is 0, but must be 1 or more");
        let names = array_of_commands()?.decoded(cx, count)?;
        let argvs: Vec<Argv> = if argvs.address() == 0 { Vec::new() } else { argvs.decoded(cx, count)? };
        let (maxprocs, infos) = (array_of_maxprocs()?.to_vec(count)?, array_of_info()?.decoded(cx, count)?);
        let mut argvs = argvs.into_iter();
        let command = |((name, maxprocs), info)| Command {
            name,
            args: argvs.next().unwrap_or_default().0,
            maxprocs,
            hints: copy_of(info),
        };
        Ok(names.into_iter().zip(maxprocs).zip(infos).map(command).collect())
    };
    report(cx, comm.spawn(root, commands), intercomm, array_of_errcodes)
}

fn report(cx: &Call, spawned: Result<Spawned>, intercomm: CommOut, errcodes: Array<i32>) -> Result {
    intercomm.set(Handle::NULL)?;
    let (Spawned { started, children }, failure) = (spawned?, class_code(Class::Spawn));
    // Both ABIs spell MPI_ERRCODES_IGNORE as null.
    if errcodes.address() != 0 {
        errcodes.fill(started.iter().map(|&runs| if runs { abi::MPI_SUCCESS } else { failure }))?;
    }
    intercomm.give_new(cx, children)
}

pub fn comm_get_parent(cx: &Call, parent: CommOut) -> Result {
    // A request can keep the object alive after the user has freed its handle.
    let handle = cx.parent.borrow().upgrade().and_then(|comm| {
        let handle = Handle::new(comm.metadata().handle.get());
        cx.find(handle).is_some_and(|found| Rc::ptr_eq(&found, &comm)).then_some(handle)
    });
    parent.set(handle.unwrap_or(Handle::NULL))
}

pub fn open_port(cx: &Call, _: Hints, port_name: TextOut) -> Result {
    // Finds a null pointer while there is no port to leak.
    port_name.write("", 1)?;
    port_name.write(cx.process()?.open_port()?, abi::MPI_MAX_PORT_NAME).map(drop)
}

pub fn close_port(cx: &Call, port_name: &BStr) -> Result {
    cx.process()?.close_port(port_name)
}

pub fn comm_accept(
    cx: &Call,
    port_name: Lazy<&BStr>,
    info: Lazy<Hints>,
    root: u32,
    comm: Rc<Comm>,
    newcomm: CommOut,
) -> Result {
    newcomm.give_new(cx, comm.accept(root, || Ok((port_name()?, copy_of(info()?)))))
}

pub fn comm_connect(
    cx: &Call,
    port_name: Lazy<&BStr>,
    info: Lazy<Hints>,
    root: u32,
    comm: Rc<Comm>,
    newcomm: CommOut,
) -> Result {
    newcomm.give_new(cx, comm.connect(root, || Ok((port_name()?, copy_of(info()?)))))
}

pub fn comm_join(cx: &Call, fd: OwnedFd, intercomm: CommOut) -> Result {
    cx.running_world()?;
    let own = cx.get::<Comm>(Handle::new(abi::MPI_COMM_SELF), "MPI_COMM_SELF")?;
    intercomm.give_new(cx, own.join(fd))
}

pub fn comm_disconnect(cx: &Call, comm: CommOut) -> Result {
    let object = cx.get_freeable(comm.get(), "comm")?;
    // Their callbacks may still communicate.
    object.metadata().delete_attributes()?;
    // A communicator whose other side has died is freed all the same, and still hears of the error.
    cx.raise_on(Some(object.clone()));
    let disconnected = object.disconnect();
    comm_free(cx, comm).and(disconnected)
}

pub fn publish_name(cx: &Call, service_name: &BStr, _: Hints, port_name: &BStr) -> Result {
    let (len, limit) = (port_name.len(), abi::MPI_MAX_PORT_NAME as usize);
    ensure!(len < limit, Port, "port_name has {len} bytes, but must have fewer than {limit}");
    cx.process()?.publish(service_name, port_name)
}

pub fn unpublish_name(cx: &Call, service_name: &BStr, _: Hints, _: &BStr) -> Result {
    cx.process()?.unpublish(service_name)
}

pub fn lookup_name(cx: &Call, service_name: &BStr, _: Hints, port_name: TextOut) -> Result {
    port_name.write(cx.process()?.look_up(service_name)?, abi::MPI_MAX_PORT_NAME).map(drop)
}
