//! Turns a row into its C functions: each form, and each form's large-count twin.

use crate::table::Row;
use crate::{FastPath, Form, Function, Parameter};

const INFO: Parameter = form_parameter("info", "info", "MPI_Info");
const REQUEST: Parameter = form_parameter("request", "request_out", "MPI_Request *");

const fn form_parameter(name: &'static str, kind: &'static str, c_type: &'static str) -> Parameter {
    Parameter { name, kind, c_type, from_form: true, large_only: false, conditional: false }
}

pub fn functions(row: &Row) -> impl Iterator<Item = Function> {
    let forms: &[_] =
        if row.forms { &[Form::Blocking, Form::Immediate, Form::Persistent] } else { &[Form::Plain] };
    let widths: &[_] = if row.large { &[false, true] } else { &[false] };
    forms.iter().flat_map(move |&form| widths.iter().map(move |&large| function(row, form, large)))
}

fn function(row: &Row, form: Form, large: bool) -> Function {
    let stem = match form {
        Form::Plain | Form::Blocking => row.name.to_owned(),
        Form::Immediate => format!("I{}", row.name.to_lowercase()),
        Form::Persistent => format!("{}_init", row.name),
    };
    Function {
        name: format!("MPI_{stem}{}", if large { "_c" } else { "" }),
        row: row.name,
        chapter: row.chapter,
        form,
        large,
        lockless: row.lockless || row.returns.is_some(),
        beyond_abi: row.beyond_abi,
        fast_path: match form {
            Form::Plain | Form::Blocking => row.fast_path,
            Form::Immediate => row.fast_path.and(Some(FastPath::NonWaiting)),
            Form::Persistent => None,
        },
        return_type: row.returns.map_or("int", |kind| kind.c_type),
        return_kind: row.returns.map(|kind| kind.name),
        parameters: parameters(row, form, large),
    }
}

fn parameters(row: &Row, form: Form, large: bool) -> Vec<Parameter> {
    let written = row.parameters.iter().filter(|parameter| large || !parameter.large_only);
    let written = written.map(|parameter| Parameter {
        name: parameter.name,
        kind: parameter.kind.name,
        c_type: if large { parameter.kind.large_c_type } else { parameter.kind.c_type },
        from_form: row.forms && parameter.kind.name == "status_out",
        large_only: parameter.large_only,
        conditional: parameter.conditional,
    });
    let added: &[_] = match form {
        Form::Plain | Form::Blocking => return written.collect(),
        Form::Persistent if row.collective => &[INFO, REQUEST],
        Form::Immediate | Form::Persistent => &[REQUEST],
    };
    written.filter(|parameter| !parameter.from_form).chain(added.iter().copied()).collect()
}
