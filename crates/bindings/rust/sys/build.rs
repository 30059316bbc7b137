//! Generates the bindings from the API table, and with the feature `system` links `libmpi_abi.so.1`.

use std::path::PathBuf;
use std::{env, fs, io};

use tutti_abi::Constant;
use tutti_abi::code::Kind;
use tutti_codegen::{Form, Function, Parameter};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let functions = tutti_codegen::functions();
    let mut handles: Vec<_> = Kind::ALL.iter().map(|kind| kind.c_type()).collect();
    handles.extend(tutti_codegen::kinds().iter().map(|kind| kind.c_type).filter(|it| is_tool_handle(it)));
    let constants: String = tutti_abi::constants().map(|it| constant(it, &handles)).collect();
    let imports: String = functions.iter().map(import).collect();
    let is_system = env::var_os("CARGO_FEATURE_SYSTEM").is_some();
    let extensions: String =
        tutti_codegen::fault_tolerance().iter().map(|it| extension(it, is_system)).collect();
    let bindings = format!(
        "handles!({});\n{constants}unsafe extern \"C\" {{\n{imports}}}\n{extensions}",
        handles.join(", ")
    );
    fs::write(out.join("bindings.rs"), bindings)?;
    fs::write(
        out.join("forms.rs"),
        functions.chunk_by(|a, b| a.row == b.row).map(forms).collect::<String>(),
    )?;
    if is_system {
        // The ABI fixes the library's name and symbols, so one with empty functions stands in for it. Building then
        // needs no MPI, and the loader picks one when the program runs.
        tutti_codegen::stand_in(&out.join("libmpi_stand_in.so"), "libmpi_abi.so.1", &functions)?;
        println!("cargo::rustc-link-search=native={}\ncargo::rustc-link-lib=mpi_stand_in", out.display());
    }
    Ok(())
}

fn is_tool_handle(c_type: &str) -> bool {
    c_type.starts_with("MPI_T_") && !c_type.ends_with('*') && !c_type.contains("cb_")
}

fn rust_type(c_type: &str) -> String {
    let plain = c_type.trim_start_matches("const ");
    let element = match plain.split([' ', '*', '[']).next().unwrap_or_default() {
        base if base.contains("_function") => return "Callback".into(),
        base if base.starts_with("MPI_") => base.to_owned(),
        base if plain.ends_with("[3]") => format!("[c_{base}; 3]"),
        base => format!("c_{base}"),
    };
    let pointer = if plain == c_type { "*mut " } else { "*const " };
    pointer.repeat(plain.matches('*').count() + plain.matches("[]").count()) + &element
}

fn constant(constant: &Constant, handles: &[&str]) -> String {
    let Constant { name, c_type, value, .. } = *constant;
    let value = match () {
        _ if handles.contains(&c_type) => format!("{c_type}({value})"),
        _ if constant.is_pointer() => format!("std::ptr::without_provenance_mut({value})"),
        _ => value.to_string(),
    };
    format!("/// A constant of C's type `{c_type}`.\npub const {name}: {} = {value};\n", rust_type(c_type))
}

fn list<'a>(parameters: impl IntoIterator<Item = &'a Parameter>, text: fn(&Parameter) -> String) -> String {
    parameters.into_iter().map(text).collect::<Vec<_>>().join(", ")
}

fn declaration(parameter: &Parameter) -> String {
    match parameter.kind {
        "varargs" => "...".into(),
        _ => format!("r#{}: {}", parameter.name, rust_type(parameter.c_type)),
    }
}

fn import(Function { name, chapter, return_type, parameters, .. }: &Function) -> String {
    let (prototype, declared) = (list(parameters, Parameter::declaration), list(parameters, declaration));
    format!(
        "/// {chapter}: `{return_type} {name}({prototype})`.\npub fn {name}({declared}) -> {};\n",
        rust_type(return_type)
    )
}

/// A function beyond the ABI. An installed library may lack it, so there it is looked up when it is called.
fn extension(function @ Function { name, parameters, .. }: &Function, is_system: bool) -> String {
    let (declared, passed) = (list(parameters, declaration), list(parameters, |it| format!("r#{}", it.name)));
    let body = match is_system {
        false => format!("unsafe extern \"C\" {{ {} }} unsafe {{ {name}({passed}) }}", import(function)),
        true => format!(
            "let Some(it) = tutti_sys::dynamic::symbol(c\"{name}\") else {{ return MPI_ERR_UNSUPPORTED_OPERATION }};
            unsafe {{ std::mem::transmute::<std::ptr::NonNull<c_void>, extern \"C\" fn({declared}) -> c_int>(it)({passed}) }}"
        ),
    };
    format!(
        "/// Of fault tolerance. It fails if the library lacks it.\n\
         #[allow(non_snake_case, clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]\n\
         pub unsafe extern \"C\" fn {name}({declared}) -> c_int {{ {body} }}\n"
    )
}

/// For a row that has forms, one function that calls the widest twin of the form that it is given.
fn forms(row: &[Function]) -> String {
    let widest = |form| row.iter().rfind(|function| function.form == form);
    let Some(blocking) = widest(Form::Blocking) else { return String::new() };
    let arms = [
        ("Blocking(status)", Form::Blocking),
        ("Immediate(request)", Form::Immediate),
        ("Persistent(info, request)", Form::Persistent),
    ];
    let arms = arms.map(|(pattern, form)| {
        let function = widest(form).expect("a row has all forms or none");
        let passed = list(&function.parameters, |parameter| format!("r#{}", parameter.name));
        format!("Form::{pattern} => {}({passed}),\n", function.name)
    });
    format!(
        "/// [`{}`], in any form.\n#[inline(always)]\n\
         pub unsafe fn {}({}, form: Form) -> c_int {{ unsafe {{ match form {{\n{}}} }} }}\n",
        blocking.name,
        blocking.row.to_lowercase(),
        list(blocking.parameters.iter().filter(|parameter| !parameter.from_form), declaration),
        arms.concat()
    )
}
