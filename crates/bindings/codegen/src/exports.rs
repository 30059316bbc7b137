//! Generates the Rust side of each C function. For `MPI_Send`, in the order in which a call meets them:
//!
//! | Function | Does |
//! |---|---|
//! | `MPI_Send`, `PMPI_Send` | The exports |
//! | `recorded_MPI_Send` | Only while calls are recorded: hands the arguments and `run_MPI_Send` to `recorder::call` |
//! | `run_MPI_Send` | Tries `fast_MPI_Send`, and otherwise calls the shim or, with threads, `parallel_MPI_Send` |
//! | `fast_MPI_Send` | Checks the arguments for `fast_path::send` |
//! | `parallel_MPI_Send` | Tries `parallel::send`, and otherwise calls the shim. That of a collective hands its body to `parallel::collective` |
//! | `shim_MPI_Send` | Takes the lock in `enter`, and decodes the arguments for the body, `calls::send` |
//!
//! A body takes the call, then the row's parameters, then the form if the row has forms, or the recorder's hooks if it
//! may join the job. Its own parameter types say what each argument is decoded into.

use crate::{
    FastPath, Form, Function, Parameter, all_functions, extensions, fault_tolerance, removed_functions,
};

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
    [all_functions(), removed_functions(), extensions(), fault_tolerance()].concat()
}

/// The source of the exports. Open MPI's ABI has no large-count twins.
pub fn exports(has_large_counts: bool) -> String {
    let is_exported = |function: &Function| has_large_counts || !function.large;
    let functions = exported();
    let mut source = String::from("// @generated from api.txt\n");
    for (number, function) in functions.iter().enumerate().filter(|(_, function)| is_exported(function)) {
        let twin = functions
            .iter()
            .find(|twin| twin.large && (twin.row, twin.form) == (function.row, function.form));
        source += &export(function, twin.unwrap_or(function));
        if is_recorded(function) {
            source += &recorded(function, number);
        }
    }
    source + &routine_at(functions.iter().filter(|function| is_exported(function)))
}

/// Names a call by its shim or its parallel path on the stack, so that no call need note its name. It is code, not a table, which the
/// loader would have to fill in.
fn routine_at<'a>(functions: impl Iterator<Item = &'a Function>) -> String {
    let test = |Function { name, is_parallel, .. }: &Function| {
        let parallel =
            if *is_parallel { format!(" || at == parallel_{name} as *const ()") } else { String::new() };
        format!("    if at == shim_{name} as *const (){parallel} {{ return Some({name:?}); }}\n")
    };
    let tests: String = functions.filter(|function| !function.lockless).map(test).collect();
    format!("#[cold] pub fn routine_at(at: *const ()) -> Option<&'static str> {{\n{tests}    None\n}}\n")
}

/// The name of a function's fast or parallel path, such as `isend` for `MPI_Isend_c`, and its checked arguments.
fn path_and_arguments(function: &Function) -> (String, String) {
    let path = function.name.trim_start_matches("MPI_").trim_end_matches("_c").to_lowercase();
    (path, list(grouped(function.parameters.iter(), |it| format!("Check::check({})?", argument(it)))))
}

fn parallel_path(function: &Function, twin: &Function, declared: &str, passed: &str) -> String {
    let (name, (path, checked)) = (&function.name, path_and_arguments(function));
    let call = match function.is_collective {
        true => format!("collective(&ROUTINE, r#comm, &|cx| {})", body(function, twin)),
        false => format!("{path}(&ROUTINE, {checked})"),
    };
    format!(
        "#[inline(never)] unsafe extern \"C\" fn parallel_{name}({declared}) -> c::int {{
    {}
    let tried = std::convert::identity(#[inline(always)] || unsafe {{ parallel::{call} }});
    match tried() {{ Some(code) => code, None => unsafe {{ shim_{name}({passed}) }} }}\n}}\n",
        routine(function)
    )
}

fn fast_path(function: &Function, kind: FastPath, declared: &str) -> String {
    let (name, (path, checked)) = (&function.name, path_and_arguments(function));
    let (cx_declared, cx) = if kind == FastPath::SignalSafe { ("", "") } else { ("cx: &Mpi, ", "cx, ") };
    let end = if kind == FastPath::Waiting { "tutti_error::Result" } else { "()" };
    format!(
        "#[inline(always)] unsafe fn fast_{name}({cx_declared}{declared}) -> Option<{end}> {{
    unsafe {{ fast_path::{path}({cx}{checked}) }}\n}}\n"
    )
}

fn export(function: &Function, twin: &Function) -> String {
    let name = &function.name;
    let parameters = || function.parameters.iter().filter(|parameter| parameter.kind != "varargs");
    let declared = list(parameters().map(|it| format!("r#{}: {}", it.name, rust_type(it.c_type))));
    let passed = list(parameters().map(|it| format!("r#{}", it.name)));
    let signature = format!("({declared}) -> {}", rust_type(function.return_type));
    let fast = function.fast_path.map_or(String::new(), |kind| fast_path(function, kind, &declared));
    let parallel =
        if function.is_parallel { parallel_path(function, twin, &declared, &passed) } else { String::new() };
    let record = match is_recorded(function) {
        true => format!("    if recorder::is_on() {{ return unsafe {{ recorded_{name}({passed}) }}; }}\n"),
        false => String::new(),
    };
    let [mpi, pmpi] = ["", "P"].map(|prefix| {
        format!(
            "#[unsafe(no_mangle)] pub unsafe extern \"C\" fn {prefix}{name}{signature} {{
{record}    unsafe {{ run_{name}({passed}) }}\n}}\n"
        )
    });
    let try_fast = match function.fast_path {
        Some(FastPath::SignalSafe) => {
            format!("    if unsafe {{ fast_{name}({passed}) }}.is_some() {{ return 0; }}\n")
        }
        Some(FastPath::NonWaiting) => format!(
            "    if Mpi::try_fast_path(#[inline(always)] |cx| unsafe {{ fast_{name}(cx, {passed}) }}) {{ return 0; }}\n"
        ),
        Some(FastPath::Waiting) | None => String::new(),
    };
    let try_parallel = match function.is_parallel {
        true => format!(
            "    if parallel::is_on() {{ std::hint::cold_path(); return unsafe {{ parallel_{name}({passed}) }}; }}\n"
        ),
        false => String::new(),
    };
    format!(
        "{fast}{parallel}{mpi}{pmpi}#[inline(always)] unsafe fn run_{name}{signature} {{
{try_fast}{try_parallel}    unsafe {{ shim_{name}({passed}) }}\n}}
#[inline(never)] unsafe extern \"C\" fn shim_{name}{signature} {{\n    {}\n}}\n",
        shim(function, twin, &passed)
    )
}

fn routine(Function { name, large, .. }: &Function) -> String {
    format!("const ROUTINE: Routine = Routine {{ name: {name:?}, large: {large} }};")
}

/// The statements of a function's shim.
fn shim(function: &Function, twin: &Function, passed: &str) -> String {
    let Function { name, row, .. } = function;
    if function.lockless {
        return format!("calls::{}({passed})", row.to_lowercase());
    }
    let routine = routine(function);
    let call = body(function, twin);
    if row.starts_with("T_") {
        return format!("{routine}\n    enter_tool(&ROUTINE, |cx| unsafe {{ {call} }})");
    }
    // The calls with forms move the data, and leave the destructors to others.
    let call = if function.form == Form::Plain { format!("destroy_after({call})") } else { call };
    let fast = format!("fast_{name}(cx, {passed})");
    let mut before = match function.fast_path {
        Some(FastPath::NonWaiting) => {
            format!("if cx.is_shared() && {fast}.is_some() {{ return Ok(()); }}\n        ")
        }
        Some(FastPath::Waiting) => format!("if let Some(end) = {fast} {{ return end; }}\n        "),
        Some(FastPath::SignalSafe) | None => String::new(),
    };
    // A call that has started a transfer, or matched a message, must not fail for want of a handle.
    for (kind, table) in [("request_out", "requests"), ("message_out", "messages")] {
        if function.parameters.iter().any(|it| it.kind == kind) {
            before += &format!("cx.{table}.borrow_mut().make_room()?;\n        ");
        }
    }
    format!(
        "{routine}\n    let error_object = unsafe {{ {} }};
    enter(&ROUTINE, error_object, #[inline(always)] |cx| unsafe {{\n        {before}{call}\n    }})",
        error_object(function)
    )
}

/// The call of a function's body.
fn body(function: &Function, twin: &Function) -> String {
    format!("calls::{}({})", function.row.to_lowercase(), list(arguments(function, twin)))
}

/// What a body is given. It has the parameters of the large-count twin.
fn arguments(function: &Function, twin: &Function) -> Vec<String> {
    let written = twin.parameters.iter().filter(|it| !it.from_form && it.kind != "varargs");
    let mut arguments = grouped(written, |parameter| {
        match function.parameters.iter().find(|own| own.name == parameter.name).map(decode) {
            None => "None".into(),
            Some(decoded) if parameter.large_only => format!("Some({decoded}?)"),
            Some(decoded) if parameter.conditional => {
                format!("&std::convert::identity(#[inline(always)] || {decoded})")
            }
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
    arguments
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
