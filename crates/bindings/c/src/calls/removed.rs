//! The functions of MPI-1 that MPI 3.0 removed. Most were only renamed.

use std::rc::Rc;

use tutti_error::Result;
use tutti_objects::Datatype;

pub use super::{
    comm_create_errhandler as errhandler_create, get_address as address, get_errhandler as errhandler_get,
    set_errhandler as errhandler_set, type_create_hindexed as type_hindexed,
    type_create_hvector as type_hvector, type_create_struct as type_struct,
};
use crate::args::CountOut;
use crate::entry::Call;

pub fn type_extent(_: &Call, datatype: Rc<Datatype>, extent: CountOut) -> Result {
    extent.set(datatype.map.extent())
}

pub fn type_lb(_: &Call, datatype: Rc<Datatype>, displacement: CountOut) -> Result {
    displacement.set(datatype.map.lb())
}

pub fn type_ub(_: &Call, datatype: Rc<Datatype>, displacement: CountOut) -> Result {
    displacement.set(datatype.map.lb() + datatype.map.extent())
}
