//! Generates the Rust side of each routine: its exports, and one shim that converts arguments for C.
//!
//! A shim is one expression, whose conversions are temporaries that write their results back when they go.

use std::fmt::{self, Write};

use super::forms::Conversion;
use super::library::Symbol;
use super::{Binding, Dummy, Library, Routine, Type, routines};
use crate::Function;
use crate::exports::{list, rust_type};

/// The source of the module `c`'s functions, and that of the exports.
pub fn shims(library: Library) -> (String, String) {
    let imports: String =
        crate::functions().iter().filter(|it| !it.row.starts_with("T_")).map(import).collect();
    let mut exports = String::from("// @generated from api.txt\n");
    write_exports(&mut exports, library).expect("a string takes any text");
    (format!("// @generated from api.txt\nunsafe extern \"C\" {{\n{imports}}}\n"), exports)
}

fn c_signature(function: &Function) -> String {
    let parameters = function.parameters.iter().map(|parameter| match parameter.kind {
        "varargs" => "...".into(),
        _ => format!("_: {}", rust_type(parameter.c_type)),
    });
    format!("({}) -> {}", list(parameters), rust_type(function.return_type))
}

fn import(function: &Function) -> String {
    let (name, signature) = (&function.name, c_signature(function));
    format!("pub fn {name}{signature};\npub fn P{name}{signature};\n")
}

fn write_exports(source: &mut String, library: Library) -> fmt::Result {
    let mut nulls = Vec::new();
    for routine in routines() {
        let [mut mpi, mut f08] = [Binding::Mpi, Binding::F08].map(|it| library.symbols(&routine, it));
        // Where both bindings pass the same bytes, they share a shim.
        let has_descriptor =
            routine.has(Type::Descriptor) || routine.has(Type::Choice) && library.has_descriptors();
        if !has_descriptor && !routine.has(Type::Detached) {
            mpi.append(&mut f08);
        }
        if routine.c.row.starts_with("Conversion_fn_null") {
            nulls.extend(mpi.iter().map(|symbol| symbol.name.clone()));
        }
        for (binding, symbols) in [(Binding::Mpi, mpi), (Binding::F08, f08)] {
            if !symbols.is_empty() {
                export(source, &routine, binding, &symbols, library)?;
            }
        }
    }
    let (len, nulls) = (nulls.len(), list(nulls.iter().map(|name| format!("{name} as c::Callback"))));
    writeln!(source, "pub fn conversion_fn_nulls() -> [c::Callback; {len}] {{ [{nulls}] }}")
}

fn export(
    source: &mut String,
    routine: &Routine,
    binding: Binding,
    symbols: &[Symbol],
    library: Library,
) -> fmt::Result {
    let binds_c = library.binds_c(routine, binding);
    let strings = || routine.dummies().filter(|dummy| dummy.of == Type::Character).map(|dummy| dummy.c.name);
    let mut parameters: Vec<_> = routine
        .dummies()
        .map(|dummy| (dummy.c.name.to_owned(), passed_as(dummy, binding, binds_c)))
        .collect();
    parameters.extend(routine.has_ierror().then(|| ("ierror".into(), "Ref<i32>")));
    parameters.extend(strings().map(|name| (format!("{name}_len"), "usize")));
    let declared: String = parameters.iter().map(|(name, of)| format!("{name}: {of}, ")).collect();
    let passed: String = parameters.iter().map(|(name, _)| format!("{name}, ")).collect();
    let result = routine.c.return_kind.map_or("()".into(), |_| rust_type(routine.c.return_type));
    let shim = format!("shim_{}", symbols[0].name);

    // A profiler of the C functions sees what comes from Fortran, unless it comes through PMPI.
    for Symbol { name, is_pmpi } in symbols {
        let prefix = if *is_pmpi { "P" } else { "" };
        let function = match routine.fortran_only {
            true => format!("fortran_only::{}", routine.c.row.to_lowercase()),
            // The twins of these two take the same arguments, and other makers' libraries lack them.
            false if routine.c.chapter.starts_with("Partitioned") => {
                format!("c::{prefix}MPI_{}", routine.c.row)
            }
            // Another maker's library may lack it, and this one must load all the same.
            false if routine.c.beyond_abi => format!("extension::optional(c\"{prefix}{}\")", routine.c.name),
            false => format!("c::{prefix}{}", routine.c.name),
        };
        writeln!(source, "#[unsafe(no_mangle)] pub unsafe extern \"C\" fn {name}({declared}) -> {result}")?;
        writeln!(source, "{{ {shim}({passed}{function}) }}")?;
    }

    let function = format!("function: unsafe extern \"C\" fn{}", c_signature(&routine.c));
    writeln!(source, "#[inline(never)] unsafe extern \"C\" fn {shim}({declared}{function}) -> {result} {{")?;
    for name in strings() {
        writeln!(source, "    let {name} = Characters::new({name}, {name}_len);")?;
    }
    if binding == Binding::F08 {
        check_buffers(source, routine, binds_c)?;
    }
    let arguments = routine.parameters.iter().map(|dummy| argument(routine, dummy, binding));
    let mut call = format!("function({})", list(arguments));
    if let Some(wrapper) = &routine.wrapper {
        call = format!(
            "convert::{}({})",
            wrapper.name,
            list(others(routine, wrapper).chain([format!("|| {call}")]))
        );
    }
    match routine.c.return_kind {
        Some(_) => writeln!(source, "    {call}\n}}"),
        None if routine.has_ierror() => {
            writeln!(source, "    let code = {call};\n    report(code, ierror)\n}}")
        }
        None => writeln!(source, "    {call};\n}}"),
    }
}

/// Reads each descriptor, and returns if the call cannot work on what it describes.
fn check_buffers(source: &mut String, routine: &Routine, binds_c: bool) -> fmt::Result {
    let handler = |dummy: &Dummy| {
        let object = ["Comm", "File", "Session", "Win"]
            .into_iter()
            .find(|it| it.eq_ignore_ascii_case(dummy.c.kind))?;
        Some(format!("c::PMPI_{object}_call_errhandler, {}.get()", dummy.c.name))
    };
    let handler = routine.dummies().find_map(handler);
    let handler = handler
        .as_deref()
        .unwrap_or("c::PMPI_Comm_call_errhandler, abi::fortran_integer(abi::MPI_COMM_SELF)");
    let refuse = |name: &str, why: &str| {
        format!(
            "{{ return report(bounds::refuse(\"{}: {name}\", {why}, {handler}), ierror) }}",
            routine.c.name
        )
    };
    for name in routine.dummies().filter(|dummy| dummy.of == Type::Choice).map(|dummy| dummy.c.name) {
        if binds_c && routine.has_ierror() {
            writeln!(source, "    if {name}.is_polymorphic() {}", refuse(name, "bounds::POLYMORPHIC"))?;
        }
        writeln!(source, "    let {name} = &{name}.array();")?;
    }
    for (name, check) in routine.dummies().filter_map(|dummy| Some((dummy.c.name, dummy.bounds_check()?))) {
        let arguments = list(["section".to_owned()].into_iter().chain(others(routine, check)));
        let is_datatype =
            |name: &String| routine.dummies().any(|it| it.c.name == name && it.c.c_type == "MPI_Datatype");
        if let Some(datatype) = others(routine, check).find(is_datatype) {
            writeln!(
                source,
                "    if let Some(size) = bounds::other_real_size({name}, {datatype})
        && let section = &{name}.empty_section() && bounds::{}({arguments}).is_err() {}",
                &check.name[1..],
                refuse(name, &format!("&bounds::kinds_differ({name}, size)"))
            )?;
        }
        let also = if routine.outlives_call() { ".and_then(|()| bounds::after_return())" } else { "" };
        let fails = format!("let Err(why) = bounds::{}({arguments}){also}", &check.name[1..]);
        writeln!(source, "    if let Some(section) = &{name}.section && {fails} {}", refuse(name, "&why"))?;
        // The atomic calls have no count, and their one element has no gap.
        if !routine.copies_sections() && check.name != "&item" {
            let (function, replaced) = (&check.name[1..], list(others(routine, check).take(2)));
            writeln!(
                source,
                "    let section_type;
    let ({replaced}) = match &{name}.section {{
        None => ({replaced}),
        Some(section) => match section_type::{function}({arguments}) {{
            Ok(made) => {{ section_type = made; section_type.arguments() }}
            Err(code) => return report(code, ierror),
        }},
    }};"
            )?;
        }
    }
    Ok(())
}

/// The Rust type of what Fortran passes.
fn passed_as(dummy: &Dummy, binding: Binding, binds_c: bool) -> &'static str {
    match (dummy.of, binding) {
        (Type::Choice | Type::Detached, Binding::Mpi) | (Type::Character, _) => "Ref<u8>",
        (Type::Choice | Type::Descriptor, _) if binds_c => "Ref<CDescriptor>",
        (Type::Choice, _) => "Ref<Descriptor>",
        (Type::Pointer | Type::Detached, _) => "Ref<usize>",
        (Type::WideInteger(_), _) => "Ref<i64>",
        (Type::Procedure(_), _) => "Procedure",
        _ => "Ref<i32>",
    }
}

/// The parameters that a conversion asks for.
fn others(routine: &Routine, conversion: &Conversion) -> impl Iterator<Item = String> {
    conversion.arguments.iter().map(|&wanted| {
        let by_name = match wanted {
            "peers" | "sources" | "destinations" => return format!("convert::{wanted}(comm)"),
            "peers_of_root" => return "convert::peers_of_root(root, comm)".into(),
            _ => routine.dummies().find(|dummy| dummy.c.name == wanted),
        };
        let found = by_name.or_else(|| routine.dummies().find(|dummy| dummy.c.kind == wanted));
        found.unwrap_or_else(|| panic!("forms.txt: {} has no {wanted}", routine.c.name)).c.name.to_owned()
    })
}

fn argument(routine: &Routine, dummy: &Dummy, binding: Binding) -> String {
    let name = dummy.c.name;
    let Some(conversion) = &dummy.conversion else {
        return format!("{name}.{}()", if dummy.c.c_type.ends_with(['*', ']']) { "cast" } else { "get" });
    };
    let own = (dummy.of != Type::Absent).then(|| name.to_owned());
    let arguments = list(own.into_iter().chain(others(routine, conversion)));
    let function = conversion.name.replace("<N,", if routine.c.large { "<i64," } else { "<i32," });
    match (function.strip_prefix('&'), binding) {
        (Some("kept"), _) => format!("convert::kept({name})"),
        (_, Binding::F08) if dummy.bounds_check().is_some() && routine.copies_sections() => {
            let request = if routine.outlives_call() { "Some(request)" } else { "None" };
            format!("convert::buffer({name}, {}, {request}).c()", dummy.c.kind != "buffer")
        }
        _ if dummy.bounds_check().is_some() => format!("convert::address({name})"),
        (Some(function), _) => format!("convert::{function}({arguments}).c()"),
        (None, _) => format!("convert::{function}({arguments})"),
    }
}
