//! The one table of `TUTTI_*` variables. It gives them types here, and feeds `tutti info`, MPI_T and the docs.
//!
//! This crate never knows what a setting does, and keeps no global state.

#![forbid(unsafe_code)]

mod parse;

use std::any::Any;
use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

use tutti_error::{Result, error};
use tutti_topology::Synthetic;

/// Declares structs whose fields are variables, and lists the variables in [`VARIABLES`].
macro_rules! table {
    ($($(#[$attribute:meta])* struct $group:ident {
        $($field:ident: $type:ty = $parse:path, $name:literal, $default:literal, $description:literal;)+
    })+) => {
        $(
            $(#[$attribute])*
            #[derive(Clone, Debug, PartialEq, Eq)]
            pub struct $group {
                $(#[doc = concat!("`", $name, "`: ", $description)] pub $field: $type,)+
            }

            impl $group {
                /// Reads the process's environment.
                pub fn from_env() -> Result<Self> {
                    Self::from_lookup(|name| std::env::var_os(name))
                }

                /// Reads the variables from `lookup`. One that is absent or blank has its default.
                pub fn from_lookup(lookup: impl Fn(&str) -> Option<OsString>) -> Result<Self> {
                    Ok(Self { $($field: read($name, lookup($name), $default, $parse)?,)+ })
                }

                /// Each variable's name, description and value.
                pub fn values(&self) -> Vec<(&'static str, &'static str, Value)> {
                    vec![$(($name, $description, Value::from(&self.$field)),)+]
                }
            }

            impl Default for $group {
                fn default() -> Self {
                    Self::from_lookup(|_| None).expect("the table's defaults parse")
                }
            }
        )+

        /// Every variable.
        pub const VARIABLES: &[Variable] = &[$($(Variable {
            name: $name,
            default: $default,
            description: $description,
            check: |value| read($name, value, $default, $parse).map(drop),
        },)+)+];
    };
}

table! {
    /// What the library reads when a rank starts.
    struct Settings {
        buffer_limit: usize = parse::size, "TUTTI_BUFFER_LIMIT", "256MiB",
            "Bytes of messages that a rank holds with no matching receive before its senders wait.";
        single_copy: bool = parse::switch, "TUTTI_SINGLE_COPY", "on",
            "Whether to try `process_vm_readv` and `process_vm_writev` for large messages.";
        single_copy_from: Option<usize> = parse::size_or_auto, "TUTTI_SINGLE_COPY_FROM", "auto",
            "The size from which the kernel copies a large message though its sender could stream it. `auto` goes by the processor.";
        transport: Option<FabricKind> = parse::transport, "TUTTI_TRANSPORT", "auto",
            "`tcp` or `ofi` puts all traffic between ranks on that transport, even within a host.";
        interface: Option<String> = parse::interface, "TUTTI_INTERFACE", "auto",
            "The network interface for traffic between hosts: a name, an address or a subnet.";
        link_timeout: Duration = parse::seconds, "TUTTI_LINK_TIMEOUT", "30",
            "Seconds of silence from another host after which the job ends.";
        deadlock: OnDeadlock = parse::deadlock, "TUTTI_DEADLOCK", "on",
            "Whether a deadlock ends the job. With `warn`, it is reported after 10 s and the job stays.";
        topology: Option<Synthetic> = parse::topology, "TUTTI_TOPOLOGY", "auto",
            "A host to decide by in place of the real one, for tests, such as `package:2 core:8`.";
    }

    /// What the compiler wrappers read. Each command has at least one word.
    struct Compilers {
        c: Vec<String> = parse::command, "TUTTI_CC", "cc", "The command that `mpicc` runs.";
        cxx: Vec<String> = parse::command, "TUTTI_CXX", "c++", "The command that `mpicxx` runs.";
        fortran: Vec<String> = parse::command, "TUTTI_FC", "gfortran",
            "The command that `mpifort` runs, and that compiles the modules at installation.";
    }
}

/// What is done about a deadlock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDeadlock {
    /// It is reported, and the job is ended.
    End,
    /// It is only reported.
    Warn,
    /// Nothing.
    Off,
}

/// A network between hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FabricKind {
    /// The kernel's sockets.
    Tcp,
    /// libfabric.
    Ofi,
}

impl FabricKind {
    /// Each kind.
    pub const ALL: [Self; 2] = [Self::Tcp, Self::Ofi];
}

impl fmt::Display for FabricKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tcp => "tcp",
            Self::Ofi => "ofi",
        })
    }
}

/// A variable's value, as far as a number can tell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// Bytes.
    Size(usize),
    /// On or off.
    Switch(bool),
    /// Anything else.
    Other,
}

impl Value {
    fn from(field: &dyn Any) -> Self {
        let size = field.downcast_ref().copied().map(Self::Size);
        size.or(field.downcast_ref().copied().map(Self::Switch)).unwrap_or(Self::Other)
    }
}

/// One row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// Such as `TUTTI_BUFFER_LIMIT`.
    pub name: &'static str,
    /// Its default, as a user would write it.
    pub default: &'static str,
    /// What it sets, in a sentence of Markdown.
    pub description: &'static str,
    check: fn(Option<OsString>) -> Result,
}

impl Variable {
    /// What the environment sets it to, if anything, or why that will not do.
    pub fn in_env(&self) -> Result<Option<String>> {
        let value = std::env::var_os(self.name);
        (self.check)(value.clone())?;
        Ok(value.map(|value| value.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty()))
    }
}

fn read<T>(
    name: &str,
    value: Option<OsString>,
    default: &str,
    parse: fn(&str) -> parse::Parsed<T>,
) -> Result<T> {
    let value = value.unwrap_or_default();
    let parsed = value.to_str().ok_or("UTF-8 text").and_then(|text| match text.trim() {
        "" => parse(default),
        text => parse(text),
    });
    parsed.map_err(|expected| error!(Arg, "{name} is {value:?}, but must be {expected}"))
}
