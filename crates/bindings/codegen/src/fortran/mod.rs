//! The Fortran layer: `mpif.h`, the modules, and the Rust functions behind them.
//!
//! A routine's Fortran form follows from its C form and from `fortran/forms.txt`.

mod constants;
mod forms;
mod library;
mod module_symbols;
mod modules;
mod shims;

pub use library::Library;
pub use module_symbols::module_symbols;
pub use modules::{include_file, modules};
pub use shims::shims;

use crate::{Function, Parameter};
use forms::{Conversion, Forms};

/// Which of the standard's two sets of interfaces.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Binding {
    /// Those of `mpif.h` and the module `mpi`, in which a handle is an integer.
    Mpi,
    F08,
}

/// The type of a dummy argument. `forms.txt` explains the odd ones.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Integer,
    /// With the name of its kind.
    WideInteger(&'static str),
    Logical,
    Character,
    Handle(&'static str),
    Status,
    /// `TYPE(MPI_Status)` in both modules.
    F08Status,
    Procedure(&'static str),
    Choice,
    Descriptor,
    Pointer,
    Detached,
    Absent,
}

/// A parameter of the C function, as Fortran has it.
struct Dummy {
    c: Parameter,
    of: Type,
    /// Empty for a scalar.
    shape: &'static str,
    conversion: Option<Conversion>,
}

impl Dummy {
    /// If it is a buffer whose data the call uses: the function that says whether it may have gaps.
    fn bounds_check(&self) -> Option<&Conversion> {
        self.conversion
            .as_ref()
            .filter(|conversion| self.of == Type::Choice && conversion.name.starts_with('&'))
    }
}

struct Routine {
    c: Function,
    /// Whether it is a row of `fortran_only.txt`.
    fortran_only: bool,
    parameters: Vec<Dummy>,
    wrapper: Option<Conversion>,
}

fn routines() -> Vec<Routine> {
    let forms = Forms::read();
    let has_fortran = |function: &Function| {
        let serializes = function.row.ends_with("_toint") || function.row.ends_with("_fromint");
        !serializes && !function.row.starts_with("T_")
    };
    let fortran_only = crate::read("fortran_only.txt", include_str!("../../fortran/fortran_only.txt"));
    let fortran_only = fortran_only.into_iter().map(|function| forms.routine(function, true));
    let standard = crate::functions().into_iter().filter(has_fortran).chain(crate::fault_tolerance());
    standard.map(|function| forms.routine(function, false)).chain(fortran_only).collect()
}

impl Routine {
    /// The dummy arguments, `ierror` aside.
    fn dummies(&self) -> impl Iterator<Item = &Dummy> {
        self.parameters.iter().filter(|dummy| dummy.of != Type::Absent)
    }

    fn has(&self, of: Type) -> bool {
        self.dummies().any(|dummy| dummy.of == of)
    }

    fn has_ierror(&self) -> bool {
        self.c.return_kind.is_none() && !matches!(self.c.row, "Pcontrol" | "F_sync_reg")
    }

    fn has_interface(&self) -> bool {
        !self.fortran_only || self.c.chapter == "Language bindings"
    }

    /// Whether it has an interface of this kind. What MPI-2 deprecated has no new one.
    fn is_in(&self, binding: Binding) -> bool {
        match binding {
            Binding::Mpi => !self.c.large,
            Binding::F08 => {
                self.has_interface() && !["Attr_", "Keyval_"].iter().any(|old| self.c.row.starts_with(old))
            }
        }
    }

    /// Its specific procedure name, which a profiler replaces.
    fn specific_name(&self, binding: Binding) -> String {
        let suffix = match binding {
            // A call with no interface would pass no descriptor, so the plain name must not link.
            Binding::Mpi if self.has(Type::Descriptor) => "_fts",
            Binding::Mpi => "",
            Binding::F08 if self.has(Type::Choice) || self.has(Type::Descriptor) => "_f08ts",
            Binding::F08 => "_f08",
        };
        format!("{}{suffix}", self.c.name)
    }

    /// Whether it is `BIND(C)` in this binding, and so is given a buffer's own address, never that of a temporary.
    /// The others are plain procedures, which a profiler replaces as the standard describes.
    fn binds_c(&self, binding: Binding) -> bool {
        let is_in_place = |dummy: &Dummy| {
            dummy.of == Type::Choice && dummy.bounds_check().is_none_or(|check| check.name == "&kept")
        };
        let needs_addresses = self.outlives_call() || self.dummies().any(is_in_place);
        self.has(Type::Descriptor) || binding == Binding::F08 && self.has(Type::Choice) && needs_addresses
    }

    /// Whether it uses its buffers after it returns.
    fn outlives_call(&self) -> bool {
        let has = |name| self.c.parameters.iter().any(|parameter| parameter.name == name);
        has("request") || has("target_rank") || self.c.row.ends_with("_begin")
    }

    /// Whether C gets a copy of a section that has gaps. If not, it gets a datatype that describes the section. No
    /// one datatype can do so for a reduction, or for blocks and partitions that each lie otherwise.
    fn copies_sections(&self) -> bool {
        !self.outlives_call()
            || ["Collective", "Partitioned", "Virtual"].iter().any(|it| self.c.chapter.starts_with(it))
    }
}
