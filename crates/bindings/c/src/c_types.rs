//! C's types under C's names, for the generated exports.

#![expect(non_camel_case_types)]

pub use std::ffi::{c_char as char, c_double as double, c_int as int, c_void as void};

pub use abi::{Status as MPI_F08_status, Status as MPI_Status};
use tutti_io::File;
use tutti_objects::{Comm, Datatype, Errhandler, Group, Message, Op, Request, Session};
use tutti_rma::Window;

pub use crate::args::Callback;
use crate::calls::ToolHandle;
use crate::handle::{Handle, InfoCell};

pub type MPI_Aint = i64;
pub type MPI_Count = i64;
pub type MPI_Fint = int;
pub type MPI_Offset = i64;

pub type MPI_Comm = Handle<Comm>;
pub type MPI_Datatype = Handle<Datatype>;
pub type MPI_Errhandler = Handle<Errhandler>;
pub type MPI_File = Handle<File>;
pub type MPI_Group = Handle<Group>;
pub type MPI_Info = Handle<InfoCell>;
pub type MPI_Message = Handle<Message>;
pub type MPI_Op = Handle<Op>;
pub type MPI_Request = Handle<Request>;
pub type MPI_Session = Handle<Session>;
pub type MPI_Win = Handle<Window>;

pub type MPI_T_cb_safety = int;
pub type MPI_T_cvar_handle = ToolHandle;
pub type MPI_T_enum = ToolHandle;
pub type MPI_T_event_instance = ToolHandle;
pub type MPI_T_event_registration = ToolHandle;
pub type MPI_T_pvar_handle = ToolHandle;
pub type MPI_T_pvar_session = ToolHandle;
pub type MPI_T_source_order = int;
