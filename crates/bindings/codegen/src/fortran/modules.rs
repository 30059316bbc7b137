//! Prints `mpif.h` and the source of the modules.

use tutti_abi::code::Kind as HandleKind;

use super::{Binding, Dummy, Routine, Type, constants, routines};
use crate::Direction;

/// Outputs that may be a sentinel, which no `INTENT(OUT)` may make undefined.
const MAY_BE_IGNORED: [&str; 4] = ["status_out", "statuses_out", "error_codes_out", "weights_out"];

/// The text of `mpif.h`.
pub fn include_file() -> String {
    fill(include_str!("../../fortran/mpif.h.in")).replace("@SIZEOF@\n", &generic_sizeof())
}

/// `MPI_SIZEOF` in Fortran 2003, since `mpif.h` is compiled under the program's own `-std`.
fn generic_sizeof() -> String {
    let (mut bodies, mut names) = (String::new(), String::new());
    for rank in 0..=7_usize {
        let shape = rank.checked_sub(1).map_or(String::new(), |inner| format!("({}*)", "1,".repeat(inner)));
        bodies += &format!(
            "      subroutine MPI_SIZEOF_RANK{rank}(x, size, ierror)\n        class(*) :: x{shape}\n        \
             integer :: size, ierror\n      end subroutine\n"
        );
        names += &format!("      procedure MPI_SIZEOF_RANK{rank}\n");
    }
    let generic = |name, members| format!("      interface {name}\n{members}      end interface\n");
    generic("MPI_SIZEOF", bodies) + &generic("PMPI_SIZEOF", names)
}

/// The source of the modules `mpi_f08_types`, `mpi` and `mpi_f08`, for gfortran.
pub fn modules() -> String {
    let routines = routines();
    let declared = || routines.iter().filter(|routine| routine.has_interface());
    let mpi: String = declared().filter(|routine| routine.is_in(Binding::Mpi)).map(mpi_interface).collect();
    let f08: String = declared().map(|routine| f08_interface(routine, &routines)).collect();
    fill(include_str!("../../fortran/modules.f90.in"))
        .replace("@HANDLES@", &HandleKind::ALL.map(|kind| handle_type(kind.c_type())).concat())
        .replace("@PRIVATE@", &constants::hide_helpers())
        .replace("@INTERFACES@", &mpi)
        .replace("@F08_CONSTANTS@", &constants::values(Binding::F08))
        .replace("@F08_CALLBACKS@", &constants::callbacks(Binding::F08))
        .replace("@F08_INTERFACES@", &f08)
        .replace("@EXTENSIONS@", &extension_names().join(", &\n"))
}

fn extension_names() -> Vec<String> {
    let constants = tutti_abi::constants().map(|it| it.name.to_owned()).filter(|it| it.starts_with("MPIX_"));
    constants
        .chain(crate::fault_tolerance().into_iter().flat_map(|it| [format!("P{}", it.name), it.name]))
        .collect()
}

fn fill(template: &str) -> String {
    template
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@CONSTANTS@", &constants::values(Binding::Mpi))
        .replace("@SENTINELS@", include_str!("../../fortran/sentinels.in"))
        .replace("@CALLBACKS@", &constants::callbacks(Binding::Mpi))
}

fn handle_type(name: &str) -> String {
    let operator = |symbol, word| {
        format!(
            "interface operator({symbol})\nelemental logical function {name}_{word}(a, b)\nimport\n\
             type({name}), intent(in) :: a, b\nend function\nend interface\nprivate :: {name}_{word}\n"
        )
    };
    let operators = operator("==", "eq") + &operator("/=", "ne");
    format!("type, bind(C) :: {name}\ninteger :: MPI_VAL\nend type\n{operators}")
}

fn mpi_interface(routine: &Routine) -> String {
    let name = &routine.c.name;
    let plain =
        |name: &str| body(routine, name, Binding::Mpi, |dummy| declaration(routine, dummy, Binding::Mpi));
    if !routine.has(Type::Pointer) {
        return with_twin(routine, name, Binding::Mpi, &plain(name));
    }
    let with_c_ptr = |dummy: &Dummy| {
        declaration(routine, dummy, if dummy.of == Type::Pointer { Binding::F08 } else { Binding::Mpi })
    };
    let generic = |name: String| {
        let overload = body(routine, &format!("{name}_cptr"), Binding::Mpi, with_c_ptr);
        format!("interface {name}\n{}{overload}end interface\n", plain(&name))
    };
    generic(name.clone()) + &generic(format!("P{name}"))
}

fn f08_interface(routine: &Routine, all: &[Routine]) -> String {
    if !routine.is_in(Binding::F08) {
        return mpi_interface(routine);
    }
    let specific = routine.specific_name(Binding::F08);
    let declare = |dummy: &Dummy| declaration(routine, dummy, Binding::F08);
    let mut text =
        with_twin(routine, &specific, Binding::F08, &body(routine, &specific, Binding::F08, declare));
    if let Some(generic) = generic_name(routine, all) {
        for prefix in ["", "P"] {
            text += &format!("interface {prefix}{generic}\nprocedure {prefix}{specific}\nend interface\n");
        }
    }
    text
}

/// An interface, and its like for the `PMPI_` name.
fn with_twin(routine: &Routine, name: &str, binding: Binding, body: &str) -> String {
    let attribute = label(routine, "P", binding).map_or(String::new(), |label| format!(", {label}"));
    format!("interface\n{body}end interface\nprocedure({name}){attribute} :: &\nP{name}\n")
}

fn label(routine: &Routine, prefix: &str, binding: Binding) -> Option<String> {
    routine.binds_c(binding).then(|| format!("bind(C, name='{prefix}{}')", routine.specific_name(binding)))
}

/// A large-count twin overloads the plain routine, if the kinds of its integers tell them apart.
fn generic_name<'a>(routine: &'a Routine, all: &'a [Routine]) -> Option<&'a str> {
    if !routine.c.large || routine.dummies().any(|dummy| matches!(dummy.of, Type::Procedure(_))) {
        return Some(&routine.c.name);
    }
    let plain = all.iter().find(|plain| Some(&*plain.c.name) == routine.c.name.strip_suffix("_c"))?;
    let is_wide = |dummy: &Dummy| matches!(dummy.of, Type::WideInteger(_));
    routine.dummies().map(is_wide).ne(plain.dummies().map(is_wide)).then_some(&plain.c.name)
}

fn body(routine: &Routine, name: &str, binding: Binding, declare: impl Fn(&Dummy) -> String) -> String {
    let mut names: Vec<_> = routine.dummies().map(|dummy| keyword(routine, dummy)).collect();
    let mut declarations: String = routine.dummies().map(declare).collect();
    if routine.has_ierror() {
        names.push("ierror");
        declarations += match binding {
            Binding::Mpi => "integer :: ierror\n",
            Binding::F08 => "integer, optional, intent(out) :: ierror\n",
        };
    }
    let result = match routine.c.return_kind {
        None => None,
        Some("seconds") => Some("real(8)"),
        Some(_) => Some("integer(MPI_ADDRESS_KIND)"),
    };
    declarations.extend(result.map(|of| format!("{of} :: {name}\n")));
    let unit = if result.is_some() { "function" } else { "subroutine" };
    let label = label(routine, "", binding).map_or(String::new(), |label| format!(" &\n{label}"));
    format!("{unit} {name}({}){label}\nimport\n{declarations}end {unit}\n", names.join(", &\n"))
}

/// The name by which a caller may pass it. The C header spells a few otherwise.
fn keyword(routine: &Routine, dummy: &Dummy) -> &'static str {
    match (routine.c.row, dummy.c.name) {
        (_, "indx") => "index",
        (_, "error") => "err",
        ("Precv_init", "dest") => "source",
        (_, name) => name,
    }
}

fn declaration(routine: &Routine, dummy: &Dummy, binding: Binding) -> String {
    let (name, f08) = (keyword(routine, dummy), binding == Binding::F08);
    let mut shape = vec![dummy.shape];
    let mut of = match dummy.of {
        Type::Choice | Type::Detached if !f08 => {
            return format!("{}type(*) :: {name}(*)\n", unchecked(name));
        }
        Type::Choice | Type::Descriptor => "type(*), dimension(..)".into(),
        Type::Pointer if !f08 => "integer(MPI_ADDRESS_KIND)".into(),
        Type::Pointer | Type::Detached => "type(c_ptr)".into(),
        Type::Status if !f08 => {
            shape.insert(0, "MPI_STATUS_SIZE");
            "integer".into()
        }
        Type::Status | Type::F08Status => "type(MPI_Status)".into(),
        Type::Procedure(interface) if f08 => return format!("procedure({interface}) :: {name}\n"),
        Type::Procedure(_) => "external".into(),
        Type::Handle(handle) if f08 => format!("type({handle})"),
        Type::Handle(_) | Type::Integer | Type::Absent => "integer".into(),
        Type::WideInteger(kind) => format!("integer({kind})"),
        Type::Logical => "logical".into(),
        Type::Character => "character(*)".into(),
    };
    // Old programs count on outputs that keep their values, so only `mpi_f08` has intents.
    if f08 {
        of += attributes(routine, dummy);
    }
    shape.retain(|bound| !bound.is_empty());
    let shape = if shape.is_empty() { String::new() } else { format!("({})", shape.join(",")) };
    // Programs pass a scalar where an array is ignored, and `mpi_f08`'s handles to routines that predate it.
    let is_lenient = match dummy.of {
        Type::Handle(_) if !routine.is_in(Binding::F08) => true,
        _ => !f08 && dummy.c.conditional && dummy.shape == "*" && dummy.of != Type::Character,
    };
    format!("{}{of} :: {name}{shape}\n", if is_lenient { unchecked(name) } else { String::new() })
}

fn unchecked(name: &str) -> String {
    format!("!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n")
}

fn attributes(routine: &Routine, dummy: &Dummy) -> &'static str {
    if dummy.of == Type::Choice {
        let outlives_call = routine.outlives_call() || routine.c.row.ends_with("_end");
        return match (dummy.c.kind, outlives_call) {
            ("buffer", false) => ", intent(in)",
            ("buffer", true) => ", intent(in), asynchronous",
            ("buffer_out" | "buffer_inout", false) => "",
            _ => ", asynchronous",
        };
    }
    match dummy.c.direction() {
        _ if MAY_BE_IGNORED.contains(&dummy.c.kind) => "",
        Direction::In => ", intent(in)",
        Direction::Out => ", intent(out)",
        Direction::InOut => ", intent(inout)",
    }
}
