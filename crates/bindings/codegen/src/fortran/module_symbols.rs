//! Generates what programs import from modules beside MPI's routines, under the names that gfortran gives it.

use tutti_abi::code::Kind as HandleKind;

use super::Library;
use super::library::spellings;

/// The types of `MPI_SIZEOF` by their sizes, as both makers' `mpi_f08` name them.
const SIZES: [(u32, &str); 6] = [
    (1, "character int8"),
    (2, "int16"),
    (4, "logical int32 real32"),
    (8, "int64 real64 complex32"),
    (16, "real128 complex64"),
    (32, "complex128"),
];

/// The same for MPICH's module `mpi`. The names without a size are those of MPICH 4.0.
const MPICH_SIZES: [(u32, &str); 5] =
    [(1, "ch ch1 i1"), (2, "i2"), (4, "i i4 l l4 r r4"), (8, "cx cx8 d i8 r8"), (16, "cx16")];

/// Their source. `handles` has Fortran's integer for each predefined handle.
pub fn module_symbols(library: Library, handles: &[(&str, i32)]) -> String {
    match library {
        Library::Standard => {
            comparisons(["eq", "ne"], |kind, word| spellings(&format!("mpi_{kind}_{word}")).into())
        }
        Library::Mpich => mpich(handles),
        Library::OpenMpi => open_mpi(handles),
    }
}

fn mpich(handles: &[(&str, i32)]) -> String {
    let in_types = |name: String| format!("__mpi_f08_types_MOD_{name}");
    let operators = comparisons(["eq", "neq"], |kind, word| {
        // A handle may be compared with an integer too.
        let f08 = [word.into(), format!("f08_{word}_f"), format!("f_{word}_f08")];
        let f08 = f08.map(|form| in_types(format!("mpi_{kind}_{form}")));
        [&f08[..], &[format!("__mpi_constants_MOD_{kind}{word}")]].concat()
    });
    let old_sizes = sizes(&MPICH_SIZES, |of| {
        ["", "v"].map(|vector| format!("__mpi_sizeofs_MOD_mpi_sizeof_{of}{vector}")).into()
    });
    let f08_sizes = sizes(&SIZES, |of| {
        let has_kinds = of.ends_with(char::is_numeric);
        vec![in_types(format!("mpi_sizeof_{}{of}", if has_kinds { "x" } else { "" }))]
    });
    let statuses = ["f2f08", "f082f", "c2f08", "f082c"].map(|way| {
        let copy = |prefix| {
            function(
                &in_types(format!("{prefix}mpi_status_{way}")),
                "(from: Ref<i32>, to: Ref<i32>, ierror: Ref<i32>)",
                "report(fortran_only::copy_status::<i32, i32>(from.cast(), to.cast()), ierror)",
            )
        };
        copy("") + &copy("p")
    });
    let constants = constants(handles, |name| vec![format!("__mpi_f08_compile_constants_MOD_{name}")]);
    let tables = ["mpi_constants", "mpi_f08_types"].map(type_tables);
    [operators, old_sizes, f08_sizes, statuses.concat(), constants, tables.concat()].concat()
}

fn open_mpi(handles: &[(&str, i32)]) -> String {
    // Where versions 4.1 and 5.0 have the types.
    let modules = ["mpi_f08_types", "mpi_types"];
    let operators = comparisons(["eq", "ne"], |kind, word| {
        modules.map(|module| format!("__{module}_MOD_ompi_{kind}_op_{word}")).into()
    });
    let sizes = sizes(&SIZES, |of| {
        let ranks = (1..=15).map(|rank| format!("r{rank}")).chain(["scalar".into()]);
        ranks.flat_map(|rank| ["", "p"].map(|prefix| format!("{prefix}mpi_sizeof_{of}_{rank}_"))).collect()
    });
    let synonyms = handles.iter().filter(|(name, _)| *name == "MPI_CXX_FLOAT_COMPLEX");
    let handles = [handles, &Vec::from_iter(synonyms.map(|&(_, value)| ("MPI_CXX_COMPLEX", value)))].concat();
    let constants = constants(&handles, |name| {
        vec![format!("__mpi_f08_types_MOD_{name}"), format!("ompi_f08_{}", name.trim_end_matches("_t"))]
    });
    [operators, sizes, constants, modules.map(type_tables).concat()].concat()
}

fn function(name: &str, signature: &str, body: &str) -> String {
    format!("#[unsafe(no_mangle)] unsafe extern \"C\" fn {name}{signature} {{ {body} }}\n")
}

fn variable(name: &str, of: &str, value: &str) -> String {
    format!("#[unsafe(no_mangle)] static {name}: {of} = {value};\n")
}

/// Such as `comm`.
fn handle_kinds() -> [String; HandleKind::ALL.len()] {
    HandleKind::ALL.map(|kind| kind.c_type()["MPI_".len()..].to_lowercase())
}

/// The operators `==` and `/=` of each type of handle.
fn comparisons(words: [&str; 2], names: impl Fn(&str, &str) -> Vec<String>) -> String {
    let mut source = String::new();
    for kind in handle_kinds() {
        for (word, body) in words.into_iter().zip(["(a == b).into()", "(a != b).into()"]) {
            source
                .extend(names(&kind, word).iter().map(|it| function(it, "(a: &i32, b: &i32) -> i32", body)));
        }
    }
    source
}

/// The specific procedures of `MPI_SIZEOF`.
fn sizes(types: &[(u32, &str)], names: impl Fn(&str) -> Vec<String>) -> String {
    let mut source = String::new();
    for (size, types) in types {
        let body = format!("size.set({size}); report(abi::MPI_SUCCESS, ierror)");
        let signature = "(_: Ref<u8>, size: Ref<i32>, ierror: Ref<i32>)";
        source.extend(types.split(' ').flat_map(&names).map(|name| function(&name, signature, &body)));
    }
    source
}

/// A named constant of a derived type is a variable of its module too.
fn constants(handles: &[(&str, i32)], names: impl Fn(&str) -> Vec<String>) -> String {
    let each = |&(name, value): &(&str, i32)| {
        names(&name.to_lowercase()).into_iter().map(move |name| variable(&name, "i32", &value.to_string()))
    };
    handles.iter().flat_map(each).collect()
}

/// What describes the module's types to `CLASS(*)` variables.
fn type_tables(module: &str) -> String {
    let handles = handle_kinds().map(|kind| (kind, "1"));
    let types = handles.into_iter().chain([("status".into(), "abi::MPI_F_STATUS_SIZE as usize")]);
    let table = |(kind, words)| {
        let (name, of) = (format!("{module}_Mpi_{kind}"), format!("[i32; {words}]"));
        // gfortran's hash of a type's name, which is sdbm's cut to eight digits.
        let hash = name.bytes().fold(0_u32, |hash, byte| hash.wrapping_mul(65599).wrapping_add(byte.into()));
        let initial = format!("__{module}_MOD___def_init_{name}");
        let table = format!("crate::makers::TypeTable::new({}, &{initial})", hash % 100_000_000);
        variable(&initial, &of, "[0; _]")
            + &variable(
                &format!("__{module}_MOD___vtab_{name}"),
                &format!("crate::makers::TypeTable<{of}>"),
                &table,
            )
    };
    types.map(table).collect()
}
