//! Reduction operations.

use std::rc::Rc;
use std::sync::Arc;

use tutti_coll::Reduction;
use tutti_datatype::{Operation, Predefined, TypeMap};
use tutti_engine::{Combiner, Reducer, UserFunction};
use tutti_error::{Result, bail};

use crate::Datatype;

/// Gives a user's function for the elements of a datatype, which it keeps alive.
pub type Binder = Arc<dyn Fn(&Rc<Datatype>) -> UserFunction + Send + Sync>;

/// A reduction operation.
#[derive(Clone)]
pub enum Op {
    /// One of the standard's.
    Predefined(Operation),
    /// A user's.
    User {
        /// Whether its operands may swap sides.
        commutative: bool,
        /// Its function.
        bind: Binder,
    },
}

/// An operation on the elements of one datatype.
pub struct TypedOp {
    /// How two operands become one.
    pub combiner: Combiner,
    commutative: bool,
    map: TypeMap,
}

fn is_one_sided(operation: Operation) -> bool {
    matches!(operation, Operation::Replace | Operation::NoOp)
}

impl Op {
    /// `MPI_Op_commutative`
    pub fn is_commutative(&self) -> bool {
        match *self {
            Self::Predefined(operation) => !is_one_sided(operation),
            Self::User { commutative, .. } => commutative,
        }
    }

    /// How this reduces elements of a datatype.
    #[inline(always)]
    pub fn on(&self, datatype: &Rc<Datatype>) -> Result<TypedOp> {
        let combiner = match self {
            Self::Predefined(operation) if is_one_sided(*operation) => {
                bail!(Op, "op is {}, which is only for one-sided accumulation", operation.name())
            }
            Self::Predefined(operation) => Combiner::Kernel(operation.kernel(&datatype.map)?),
            Self::User { bind, .. } => Combiner::User(bind(datatype)),
        };
        Ok(TypedOp { combiner, commutative: self.is_commutative(), map: datatype.map.clone() })
    }
}

impl TypedOp {
    /// As [`Op::on`] where both are predefined, with `None` for an error.
    #[inline(always)]
    pub fn predefined(operation: Operation, element: Predefined) -> Option<Self> {
        (!is_one_sided(operation)).then_some(())?;
        let combiner = Combiner::Kernel(operation.kernel_of(element)?);
        Some(Self { combiner, commutative: true, map: TypeMap::predefined(element) })
    }

    /// Sets up a reduction of the elements at these addresses: what a plan may assume, and what the engine needs.
    #[inline(always)]
    pub fn set_up(self, send: *mut u8, receive: *mut u8) -> (Reduction, Reducer) {
        let Self { combiner, commutative, map } = self;
        let (unit, extent) = (map.size(), map.extent());
        let (exact, fusable) = match combiner {
            Combiner::Kernel(kernel) => (kernel.exact(), unit.is_power_of_two() && extent == unit as isize),
            // A user's operation may well round.
            Combiner::User(_) => (false, false),
        };
        (Reduction { unit, commutative, exact, fusable }, Reducer { combiner, map, send, receive })
    }
}
