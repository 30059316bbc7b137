//! Generates the Rust side of each C function. For `MPI_Send`, in the order in which a call meets them:
//!
//! | Function | Does |
//! |---|---|
//! | `MPI_Send`, `PMPI_Send` | The exports |
//! | `recorded_MPI_Send` | Only while calls are recorded: hands the arguments and `run_MPI_Send` to `recorder::call` |
//! | `run_MPI_Send` | Tries `fast_MPI_Send`, and otherwise calls the shim |
//! | `fast_MPI_Send` | Checks the arguments for `fast_path::send` |
//! | `shim_MPI_Send` | Takes the lock in `enter`, and decodes the arguments for the body, `calls::send` |
//!
//! A body takes the call, then the row's parameters, then the form if the row has forms, or the recorder's hooks if it
//! may join the job. Its own parameter types say what each argument is decoded into.

use std::fmt::Write;

use crate::{FastPath, Form, Function, Parameter, all_functions, removed_functions};

/// The runs of parameters that a body takes as one, by the name of their struct in the C interface's `args`. Each
/// field lists the kinds that it matches, in either direction. The first group that matches is taken.
const GROUPS: [(&str, &str); 7] = [
    ("Operands", "send:buffer receive:buffer count:count|counts datatype:datatype op:op"),
    ("Elements", "address:buffer count:count datatype:datatype"),
    ("Varied", "address:buffer counts:counts displs:displacements|aints types:datatype|datatypes"),
    ("Packed", "start:buffer size:count|extent position:count|extent"),
    ("Target", "rank:dest disp:aint count:count datatype:datatype"),
    ("Requests", "count:length array:requests"),
    ("ToolText", "text:string_out len:length"),
];

/// The functions that the library exports.
pub fn exported() -> Vec<Function> {
    [all_functions(), removed_functions()].concat()
}

/// The source of the exports.
pub fn exports() -> String {
    let functions = exported();
    let mut source = String::from("// @generated from api.txt\n");
    for (number, function) in functions.iter().enumerate() {
        let twin = functions
            .iter()
            .find(|twin| twin.large && (twin.row, twin.form) == (function.row, function.form));
        export(&mut source, function, twin.unwrap_or(function)).expect("a string takes any text");
        if is_recorded(function) {
            source += &recorded(function, number);
        }
    }
    source + &routine_at(&functions)
}

/// Names a call by its shim on the stack, so that no call need note its name. It is code, not a table, which the
/// loader would have to fill in.
fn routine_at(functions: &[Function]) -> String {
    let test = |Function { name, .. }: &Function| {
        format!("    if at == shim_{name} as *const () {{ return Some({name:?}); }}\n")
    };
    let tests: String = functions.iter().filter(|function| !function.lockless).map(test).collect();
    format!("#[cold] pub fn routine_at(at: *const ()) -> Option<&'static str> {{\n{tests}    None\n}}\n")
}

/// Checks the arguments of a function's fast path, such as `isend` for `MPI_Isend_c`, and calls that.
fn fast_path(function: &Function, kind: FastPath, declared: &str) -> String {
    let name = &function.name;
    let path = name.trim_start_matches("MPI_").trim_end_matches("_c").to_lowercase();
    let checked = list(grouped(function.parameters.iter(), |it| format!("Check::check({})?", argument(it))));
    let (cx_declared, cx) = if kind == FastPath::SignalSafe { ("", "") } else { ("cx: &Mpi, ", "cx, ") };
    let end = if kind == FastPath::Waiting { "tutti_error::Result" } else { "()" };
    format!(
        "#[inline(always)] unsafe fn fast_{name}({cx_declared}{declared}) -> Option<{end}> {{
    unsafe {{ fast_path::{path}({cx}{checked}) }}\n}}\n"
    )
}

fn export(source: &mut String, function: &Function, twin: &Function) -> std::fmt::Result {
    let name = &function.name;
    let parameters = || function.parameters.iter().filter(|parameter| parameter.kind != "varargs");
    let declared = list(parameters().map(|it| format!("r#{}: {}", it.name, rust_type(it.c_type))));
    let passed = list(parameters().map(|it| format!("r#{}", it.name)));
    let signature = format!("({declared}) -> {}", rust_type(function.return_type));
    let body = function.row.to_lowercase();
    source.extend(function.fast_path.map(|kind| fast_path(function, kind, &declared)));
    let fast_path = format!("fast_{name}(cx, {passed})");
    for export in [name.clone(), format!("P{name}")] {
        writeln!(source, "#[unsafe(no_mangle)] pub unsafe extern \"C\" fn {export}{signature} {{")?;
        if is_recorded(function) {
            writeln!(
                source,
                "    if recorder::is_on() {{ return unsafe {{ recorded_{name}({passed}) }}; }}"
            )?;
        }
        writeln!(source, "    unsafe {{ run_{name}({passed}) }}\n}}")?;
    }
    writeln!(source, "#[inline(always)] unsafe fn run_{name}{signature} {{")?;
    if function.fast_path == Some(FastPath::SignalSafe) {
        writeln!(source, "    if unsafe {{ fast_{name}({passed}) }}.is_some() {{ return 0; }}")?;
    }
    if function.fast_path == Some(FastPath::NonWaiting) {
        writeln!(
            source,
            "    if Mpi::try_fast_path(#[inline(always)] |cx| unsafe {{ {fast_path} }}) {{ return 0; }}"
        )?;
    }
    writeln!(source, "    unsafe {{ shim_{name}({passed}) }}\n}}")?;
    writeln!(source, "#[inline(never)] unsafe extern \"C\" fn shim_{name}{signature} {{")?;
    if function.lockless {
        return writeln!(source, "    calls::{body}({passed})\n}}");
    }
    let written = twin.parameters.iter().filter(|it| !it.from_form && it.kind != "varargs");
    let mut arguments = grouped(written, |parameter| {
        match function.parameters.iter().find(|own| own.name == parameter.name).map(decode) {
            None => "None".into(),
            Some(decoded) if parameter.large_only => format!("Some({decoded}?)"),
            Some(decoded) if parameter.conditional => format!("&|| {decoded}"),
            Some(decoded) => format!("{decoded}?"),
        }
    });
    arguments.insert(0, "cx".into());
    if ["Init", "Init_thread", "Session_init"].contains(&function.row) {
        arguments.push("&recorder::RecorderHooks".into());
    }
    if function.form != Form::Plain {
        let added = function.parameters.iter().filter(|it| it.from_form).map(|it| format!("{}?", decode(it)));
        let added: Vec<_> = added.collect();
        let constructor = match (function.form, added.len()) {
            (Form::Blocking, 0) => "blocking",
            (Form::Blocking, _) => "Blocking",
            (Form::Immediate, _) => "Immediate",
            (_, 1) => "Persistent",
            _ => "persistent_with_info",
        };
        arguments.push(format!("Form::{constructor}({})", added.join(", ")));
    }
    writeln!(
        source,
        "    const ROUTINE: Routine = Routine {{ name: {name:?}, large: {} }};",
        function.large
    )?;
    if function.row.starts_with("T_") {
        return writeln!(
            source,
            "    enter_tool(&ROUTINE, |cx| unsafe {{ calls::{body}({}) }})\n}}",
            list(arguments)
        );
    }
    writeln!(source, "    let error_object = unsafe {{ {} }};", error_object(function))?;
    writeln!(source, "    enter(&ROUTINE, error_object, #[inline(always)] |cx| unsafe {{")?;
    match function.fast_path {
        Some(FastPath::NonWaiting) => {
            writeln!(source, "        if cx.is_shared() && {fast_path}.is_some() {{ return Ok(()); }}")?;
        }
        Some(FastPath::Waiting) => {
            writeln!(source, "        if let Some(end) = {fast_path} {{ return end; }}")?
        }
        Some(FastPath::SignalSafe) | None => {}
    }
    // A call that has started a transfer, or matched a message, must not fail for want of a handle.
    for (kind, table) in [("request_out", "requests"), ("message_out", "messages")] {
        if function.parameters.iter().any(|it| it.kind == kind) {
            writeln!(source, "        cx.{table}.borrow_mut().make_room()?;")?;
        }
    }
    writeln!(source, "        calls::{body}({})\n    }})\n}}", list(arguments))
}

/// Tools must take the lock, and have no interest in each other.
fn is_recorded(function: &Function) -> bool {
    !function.lockless && !function.row.starts_with("T_")
}

/// Where an export goes while calls are recorded. It has the export's signature, so that the way there is one jump.
fn recorded(function: &Function, number: usize) -> String {
    let name = &function.name;
    let parameters = || function.parameters.iter().filter(|it| it.kind != "varargs").enumerate();
    let declared = list(parameters().map(|(place, it)| format!("a{place}: {}", rust_type(it.c_type))));
    let words = list(parameters().map(|(place, _)| format!("a{place}.to_word()")));
    let passed = list(parameters().map(|(place, _)| format!("Word::from_word(_words[{place}])")));
    let call = if function.fast_path == Some(FastPath::SignalSafe) { "call_signal_safe" } else { "call" };
    format!(
        "#[cold] #[inline(never)] unsafe extern \"C\" fn recorded_{name}({declared}) -> c::int {{
    unsafe {{ recorder::{call}({number}, &recorder::padded([{words}]), |_words| run_{name}({passed})) }}\n}}\n"
    )
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

/// An expression for each parameter, and one for each run of them that is among [`GROUPS`].
fn grouped<'a>(
    all: impl Iterator<Item = &'a Parameter>,
    value: impl Fn(&Parameter) -> String,
) -> Vec<String> {
    let (all, mut arguments, mut at) = (Vec::from_iter(all), Vec::new(), 0);
    while at < all.len() {
        let group = GROUPS.iter().find_map(|(name, fields)| {
            let fields = fields.split(' ').zip(at..).map(|(field, at)| {
                let ((field, kinds), parameter) = (field.split_once(':')?, all.get(at)?);
                let kind = parameter.kind.trim_end_matches("_out").trim_end_matches("_inout");
                kinds
                    .split('|')
                    .any(|it| it == kind || it == parameter.kind)
                    .then(|| format!("{field}: {}", value(parameter)))
            });
            let fields: Vec<_> = fields.collect::<Option<_>>()?;
            Some((fields.len(), format!("args::{name} {{ {} }}", list(fields))))
        });
        let (len, argument) = group.unwrap_or_else(|| (1, value(all[at])));
        arguments.push(argument);
        at += len;
    }
    arguments
}

fn decode(parameter: &Parameter) -> String {
    format!("decode(cx, {})", argument(parameter))
}

/// A parameter's value, and its description for errors.
fn argument(parameter: &Parameter) -> String {
    format!("r#{0}, &Argument {{ name: {0:?}, class: Class::{1} }}", parameter.name, class(parameter))
}

/// The class of the error for a bad number or a null pointer. A bad handle's class comes with its type.
fn class(parameter: &Parameter) -> &'static str {
    match parameter.kind {
        "count" | "counts" => "Count",
        "length" if parameter.name.ends_with("count") => "Count",
        "tag" | "recv_tag" => "Tag",
        "rank" | "dest" | "source" => "Rank",
        "root" => "Root",
        "buffer" | "buffer_out" | "buffer_inout" => "Buffer",
        "request_in" | "request_inout" | "requests" | "requests_inout" => "Request",
        "disp_unit" => "Disp",
        _ => "Arg",
    }
}

/// The argument whose error handler hears of a failure, in the standard's order of precedence.
fn error_object(function: &Function) -> String {
    if ["File_open", "File_delete", "Register_datarep"].contains(&function.row) {
        return "c::MPI_File::NULL".into();
    }
    let found = ["win", "file", "comm", "session", "errhandler", "group"].into_iter().find_map(|kind| {
        let is_of_kind =
            |it: &&Parameter| it.kind != "errhandler_inout" && it.kind.trim_end_matches("_inout") == kind;
        function.parameters.iter().find(is_of_kind)
    });
    match found {
        Some(it) if it.kind.ends_with("_inout") => {
            format!("r#{}.as_ref().copied().unwrap_or_default()", it.name)
        }
        Some(it) => format!("r#{}", it.name),
        None => "c::MPI_Comm::default()".into(),
    }
}

/// The name in the C interface's module `c` for a C type. `const` is dropped, and an array is a pointer.
pub fn rust_type(c_type: &str) -> String {
    let c_type = c_type.trim_start_matches("const ");
    let base = c_type.split([' ', '*', '[']).next().unwrap_or_default();
    if base.contains("_function") {
        return "c::Callback".into();
    }
    let element = if c_type.ends_with("[3]") { format!("[c::{base}; 3]") } else { format!("c::{base}") };
    "*mut ".repeat(c_type.matches('*').count() + c_type.matches("[]").count()) + &element
}
