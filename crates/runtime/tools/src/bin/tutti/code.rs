//! The handle code in words: all of it, or one value.

use tutti_abi::code::{CODES, Code, decode, named};
use tutti_error::{Result, error};

/// A line for each code.
pub fn table() -> String {
    (0..CODES).map(|value| format!("{value:4}  {value:010b}  {}\n", meaning(value))).collect()
}

fn meaning(value: u32) -> String {
    let names: Vec<_> = named(value).map(|handle| handle.name).collect();
    match decode(value) {
        Err(reserved) => reserved.to_string(),
        Ok(code) if names.is_empty() => format!("reserved: an unassigned {code}"),
        Ok(_) => names.join(", "),
    }
}

/// What a value is, and what each field of its bits says.
pub fn explain(text: &str) -> Result<String> {
    let value = parse(text.trim()).ok_or_else(|| {
        error!(
            Arg,
            "--decode is {text:?}, but must be a 32-bit handle, such as 521, 0x209, 0b1000001001 or MPI_INT"
        )
    })?;
    let mut text = format!("{value:#05x} = {value} = {value:#012b}: {}\n", meaning(value));
    let Ok(code) = decode(value) else { return Ok(text) };

    let mut unread = CODES.ilog2() as usize;
    for (width, says) in fields(code) {
        let (before, after) = (CODES.ilog2() as usize - unread, unread - width);
        let bits = (value >> after) & ((1 << width) - 1);
        text += &format!("  {:.<before$}{bits:0width$b}{:.<after$}  {says}\n", "", "");
        unread = after;
    }
    if let Some(language_type) = named(value).find_map(|handle| handle.stands_for) {
        text += &format!("It stands for {language_type}.\n");
    }
    Ok(text)
}

/// The width and meaning of each field, from the left.
fn fields(code: Code) -> Vec<(usize, String)> {
    let c_type = code.kind().c_type().to_owned();
    let mut fields = match code {
        Code::Op(_) => vec![(5, c_type), (2, code.to_string())],
        Code::Object(_) => {
            vec![(2, "neither an operation nor a datatype".into()), (5, format!("{c_type}: {code}"))]
        }
        Code::Datatype(_) => {
            vec![(2, c_type), (2, "its size depends on the platform".into()), (3, code.to_string())]
        }
        Code::FixedDatatype { bytes, fortran } => vec![
            (2, c_type),
            (1, if fortran { "Fortran" } else { "C or C++" }.into()),
            (1, "its size is fixed".into()),
            (3, format!("log2 of its size in bytes, {bytes}")),
        ],
    };
    fields.push((3, "the instance".into()));
    fields
}

fn parse(text: &str) -> Option<u32> {
    if let Some(handle) = tutti_abi::constants().find(|c| c.is_handle() && c.name.eq_ignore_ascii_case(text))
    {
        return handle.value.try_into().ok();
    }
    let number = text.replace('_', "").to_ascii_lowercase();
    match number.split_at_checked(2) {
        Some(("0x", digits)) => u32::from_str_radix(digits, 16).ok(),
        Some(("0b", digits)) => u32::from_str_radix(digits, 2).ok(),
        _ => number.parse().ok(),
    }
}
