//! Splitting a communicator by the resources that its members use.

use std::collections::BTreeSet;

use tutti_datatype::Operation;
use tutti_error::{Result, ensure};
use tutti_topology::{Level, MAX_CPUS};

use crate::hardware::{level_named, name_of, own_instance};
use crate::{Comm, Info, Object};

const HARDWARE_KEY: &str = "mpi_hw_resource_type";
const PSET_KEY: &str = "mpi_pset_name";

/// `MPI_COMM_TYPE_*`, or `MPI_UNDEFINED`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum SplitType {
    Undefined,
    Shared,
    HardwareGuided,
    HardwareUnguided,
    ResourceGuided,
    /// Open MPI's kinds, by the name of a level. A rank that is not bound to one instance is alone.
    Level(&'static str),
}

impl Comm {
    /// `MPI_Comm_split_type`. An unguided split names in `info` the resource that it has chosen.
    pub fn split_type(&self, by: SplitType, key: i32, info: &mut Info) -> Result<Option<Self>> {
        let (hardware, pset) = (info.hint::<String>(HARDWARE_KEY), info.hint::<String>(PSET_KEY));
        ensure!(
            by != SplitType::ResourceGuided || hardware.is_none() || pset.is_none(),
            Info,
            "info has both {HARDWARE_KEY} and {PSET_KEY}, but may have only one"
        );
        let host = self.host_number();
        let instance = |level| Some(host * MAX_CPUS + own_instance(&self.process.settings, level)?);
        // A rank that passes MPI_UNDEFINED cannot know whether the others need this, so all take part.
        let dividing = self
            .largest_dividing_resource(|it| (by == SplitType::HardwareUnguided).then(|| instance(it))?)?;
        let color = match (by, pset) {
            (SplitType::Undefined, _) => None,
            (SplitType::Shared, _) => instance(Level::Machine),
            (SplitType::Level(name), _) => {
                level_named(name).and_then(instance).or(Some(i32::MAX as u32 - self.rank))
            }
            (SplitType::HardwareUnguided, _) => dividing.map(|(resource, instance)| {
                info.set(HARDWARE_KEY, name_of(resource));
                instance
            }),
            (SplitType::ResourceGuided, Some(pset)) => self.first_rank_in_pset(&pset),
            _ => hardware.and_then(|name| instance(level_named(&name)?)),
        };
        let comm = self.split(color, key)?;
        Ok(comm.inspect(|comm| comm.set_hints(info)))
    }

    /// A small number for this process's host, on which both groups of an intercommunicator agree.
    fn host_number(&self) -> u32 {
        let mut engine = self.process.engine();
        let network = engine.transport();
        let peers = self.group.peers().chain(self.remote.iter().flat_map(|remote| remote.peers()));
        let hosts: BTreeSet<u64> = peers.map(|peer| network.host_of(peer)).collect();
        hosts.range(..network.host_of(self.process.me())).count() as u32
    }

    /// The largest resource of which the group's ranks do not all use one instance, and this rank's instance.
    fn largest_dividing_resource(
        &self,
        instance: impl Fn(Level) -> Option<u32>,
    ) -> Result<Option<(Level, u32)>> {
        let mine = Level::ALL.map(instance);
        let mut bounds = mine.map(|instance| instance.map_or(-1, i64::from)).map(|number| [number, -number]);
        let own_side = self.remote.is_some().then(|| self.local());
        own_side.as_ref().unwrap_or(self).allreduce(bounds.as_flattened_mut(), Operation::Max)?;
        let level = bounds.iter().position(|&[greatest, negated_least]| greatest != -negated_least);
        Ok(level.and_then(|level| Some((Level::ALL[level], mine[level]?))))
    }

    fn first_rank_in_pset(&self, name: &str) -> Option<u32> {
        // Only the world model's session has no error handler, and it has no process sets.
        self.session.metadata().errhandler.borrow().as_ref()?;
        let pset = self.session.process_set(name.into()).ok()?;
        pset.peers().find_map(|peer| self.group.rank_of(peer))
    }
}
