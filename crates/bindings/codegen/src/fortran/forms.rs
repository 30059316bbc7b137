//! Reads `forms.txt`, and applies it to a C function.

use tutti_abi::code::Kind as HandleKind;

use super::{Dummy, Routine, Type};
use crate::{Direction, Function, Parameter, table};

type Text = &'static str;

/// A function of the crate `tutti-fortran`, with the parameters that it is given.
#[derive(Clone)]
pub struct Conversion {
    pub name: Text,
    pub arguments: Vec<Text>,
}

struct Form {
    keys: Vec<Text>,
    /// With its shape.
    of: Option<(Type, Text)>,
    conversion: Option<Conversion>,
}

pub struct Forms(Vec<Form>);

impl Forms {
    pub fn read() -> Self {
        let forms = table::parse(include_str!("../../fortran/forms.txt"), |entry| form(entry.text));
        Self(forms.unwrap_or_else(|problem| panic!("forms.txt:{problem}")))
    }

    fn find(&self, is_key: impl Fn(Text) -> bool) -> Option<&Form> {
        // A later row is an exception to an earlier one.
        self.0.iter().rfind(|form| form.keys.iter().any(|key| is_key(key)))
    }

    pub fn routine(&self, c: Function, fortran_only: bool) -> Routine {
        let parameters = c.parameters.iter().filter(|parameter| parameter.kind != "varargs");
        let parameters = parameters.map(|&parameter| self.dummy(c.row, parameter)).collect();
        let wrapper = self.find(|key| !key.contains('.') && matches(key, c.row));
        Routine { wrapper: wrapper.and_then(|form| form.conversion.clone()), c, fortran_only, parameters }
    }

    fn dummy(&self, row: Text, c: Parameter) -> Dummy {
        let names_it =
            |key: Text| key.split_once('.').is_some_and(|(a, b)| matches(a, row) && matches(b, c.name));
        let form = self.find(names_it).or_else(|| self.find(|key| key == c.kind));
        let (of, shape) = form.and_then(|form| form.of).unwrap_or_else(|| plain_type(row, &c));
        let plain = || Some(Conversion { name: plain_conversion(&c, of)?, arguments: Vec::new() });
        Dummy { c, of, shape, conversion: form.and_then(|form| form.conversion.clone()).or_else(plain) }
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern
        .split_once('*')
        .map_or(pattern == name, |(start, end)| name.starts_with(start) && name.ends_with(end))
}

fn form(text: Text) -> Result<Form, String> {
    let (keys, rest) = text.split_once('=').ok_or("expected `=` after the keys")?;
    let (of, conversion) = rest.split_once('|').ok_or("expected `|` after the type")?;
    let (of, shape) = of.trim().trim_end_matches(']').split_once('[').unwrap_or((of.trim(), ""));
    let of = match of {
        "" => None,
        "integer" => Some(Type::Integer),
        "address" => Some(Type::WideInteger("MPI_ADDRESS_KIND")),
        "logical" => Some(Type::Logical),
        "character" => Some(Type::Character),
        "status" => Some(Type::Status),
        "f08_status" => Some(Type::F08Status),
        "choice" => Some(Type::Choice),
        "descriptor" => Some(Type::Descriptor),
        "pointer" => Some(Type::Pointer),
        "detached" => Some(Type::Detached),
        "absent" => Some(Type::Absent),
        _ => return Err(format!("`{of}` is not one of the types that the file lists")),
    };
    let mut words = conversion.split(['(', ' ', ')']).filter(|word| !word.is_empty());
    let conversion = words.next().map(|name| Conversion { name, arguments: words.collect() });
    Ok(Form { keys: keys.split_whitespace().collect(), of: of.map(|of| (of, shape)), conversion })
}

fn plain_type(row: Text, c: &Parameter) -> (Type, Text) {
    let base = c.c_type.trim_start_matches("const ").split([' ', '*', '[']).next().unwrap_or_default();
    let of = match base {
        "int" => Type::Integer,
        "MPI_Aint" => Type::WideInteger("MPI_ADDRESS_KIND"),
        "MPI_Count" => Type::WideInteger("MPI_COUNT_KIND"),
        "MPI_Offset" => Type::WideInteger("MPI_OFFSET_KIND"),
        "MPI_Status" => Type::Status,
        "char" => return (Type::Character, ""),
        _ if base.contains("_function") => Type::Procedure(base),
        _ if HandleKind::ALL.iter().any(|kind| kind.c_type() == base) => Type::Handle(base),
        _ => panic!("forms.txt gives no type for {row}.{}", c.name),
    };
    (of, if c.c_type.ends_with("[]") { "*" } else { "" })
}

/// None if C takes the same bytes.
fn plain_conversion(c: &Parameter, of: Type) -> Option<Text> {
    Some(match (of, c.direction()) {
        (Type::Handle(_), Direction::Out) => "&handle_out",
        (Type::Handle(_), _) if c.c_type.ends_with('*') => "&handle_in_out",
        (Type::Handle(_), _) => "handle",
        (Type::Character, Direction::In) => "&text",
        (Type::Character, _) => "&text_out",
        (Type::Status, _) => "status",
        _ => return None,
    })
}
