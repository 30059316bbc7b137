//! Reduction operations.

use std::rc::Rc;

use tutti_datatype::{Kernel, Operation};
use tutti_engine::{Combiner, UserFunction};
use tutti_error::{Result, bail};
use tutti_plan::Reduction;

use crate::Datatype;

/// Gives a user's function for the elements of a datatype.
pub type Binder = Box<dyn Fn(&Rc<Datatype>) -> UserFunction>;

/// A reduction operation.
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

impl Op {
    /// `MPI_Op_commutative`
    pub fn is_commutative(&self) -> bool {
        !matches!(
            self,
            Self::User { commutative: false, .. } | Self::Predefined(Operation::Replace | Operation::NoOp)
        )
    }

    /// How this reduces elements of a datatype, and what a plan may assume of that.
    #[inline(always)]
    pub fn on(&self, datatype: &Rc<Datatype>) -> Result<(Combiner, Reduction)> {
        let (unit, commutative) = (datatype.map.size(), self.is_commutative());
        Ok(match self {
            Self::Predefined(operation @ (Operation::Replace | Operation::NoOp)) => {
                bail!(Op, "op is {}, which is only for one-sided accumulation", operation.name())
            }
            Self::Predefined(operation) => {
                let kernel = operation.kernel(&datatype.map)?;
                (Combiner::Kernel(kernel), Self::by_kernel(kernel, unit, datatype.map.extent()))
            }
            // A user's operation may well round.
            Self::User { bind, .. } => (
                Combiner::User(bind(datatype)),
                Reduction { unit, commutative, exact: false, fusable: false },
            ),
        })
    }

    /// What a plan may assume of a predefined operation on elements of this size and extent.
    #[inline(always)]
    pub fn by_kernel(kernel: Kernel, unit: usize, extent: isize) -> Reduction {
        let fusable = unit.is_power_of_two() && extent == unit as isize;
        Reduction { unit, commutative: true, exact: kernel.exact(), fusable }
    }
}
