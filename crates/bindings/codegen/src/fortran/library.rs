//! The names under which each ABI's Fortran library has a routine.

use super::{Binding, Routine, Type};

/// Which Fortran library. Each has all three interfaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Library {
    /// `libmpifort_abi`.
    Standard,
    /// MPICH's `libmpifort`.
    Mpich,
    /// Open MPI's `libmpi_mpifh`, with what the libraries of its two modules hold.
    OpenMpi,
}

/// An export.
pub struct Symbol {
    pub name: String,
    /// Whether it is a name of the profiling interface.
    pub is_pmpi: bool,
}

/// What compilers make of an external name.
pub fn spellings(name: &str) -> [String; 4] {
    let lower = name.to_lowercase();
    [format!("{lower}_"), format!("{lower}__"), name.to_uppercase(), lower]
}

/// Each name, and its twin that starts with `pmpi`.
fn with_twins(names: &[String], pmpi: &str, spell: impl Fn(&str) -> Vec<String>) -> Vec<Symbol> {
    let plain = names.iter().flat_map(|name| spell(name)).map(|name| Symbol { name, is_pmpi: false });
    let twins = names.iter().flat_map(|name| spell(&name.replacen("MPI", pmpi, 1)));
    plain.chain(twins.map(|name| Symbol { name, is_pmpi: true })).collect()
}

impl Library {
    /// Whether `mpi_f08` passes a buffer's descriptor, and not only its address.
    pub(super) fn has_descriptors(self) -> bool {
        self != Self::OpenMpi
    }

    pub(super) fn binds_c(self, routine: &Routine, binding: Binding) -> bool {
        self == Self::Standard && routine.binds_c(binding)
    }

    /// None if the binding lacks the routine.
    pub(super) fn symbols(self, routine: &Routine, binding: Binding) -> Vec<Symbol> {
        let is_makers = self != Self::Standard;
        let name = &routine.c.name;
        match binding {
            // The makers' modules have procedures of their own for `MPI_SIZEOF`.
            _ if is_makers && routine.c.row.starts_with("Sizeof") => Vec::new(),
            Binding::F08 if is_makers && routine.c.chapter == "Predefined callbacks" => {
                let name = format!("__mpi_f08_callbacks_MOD_{}", name.to_lowercase());
                vec![Symbol { name, is_pmpi: false }]
            }
            _ if !routine.is_in(binding) => Vec::new(),
            Binding::F08 if is_makers => self.makers_f08(routine),
            _ if self.binds_c(routine, binding) => {
                with_twins(&[routine.specific_name(binding)], "PMPI", |name| vec![name.into()])
            }
            _ => {
                let has_overload = binding == Binding::Mpi && routine.has(Type::Pointer);
                let mut names = vec![routine.specific_name(binding)];
                names.extend(has_overload.then(|| format!("{name}_cptr")));
                with_twins(&names, "PMPI", |name| spellings(name).into())
            }
        }
    }

    /// A maker's module works only with the compiler and the spelling that it was built for.
    fn makers_f08(self, routine: &Routine) -> Vec<Symbol> {
        let spell = |name: &str| vec![format!("{}_", name.to_lowercase())];
        match self {
            Self::OpenMpi if routine.c.large => Vec::new(),
            Self::OpenMpi => with_twins(&[format!("{}_f08", routine.c.name)], "PMPI", spell),
            _ => {
                let mut names = vec![routine.specific_name(Binding::F08)];
                // What MPICH 4.0 calls a large-count twin.
                names.extend(routine.c.large.then(|| names[0].replace("_c_f08", "_f08") + "_large"));
                with_twins(&names, "PMPIR", spell)
            }
        }
    }
}
