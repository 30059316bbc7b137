//! Shows a command so that both a shell and CMake read it back.
//!
//! CMake finds flags by pattern, and knows only `-I"a b"`: the option bare, and its value in double quotes.
//! A general quoting library would give `'-Ia b'`.

use std::ffi::OsString;

pub fn line(words: &[OsString]) -> Vec<u8> {
    let words: Vec<_> = words.iter().map(|word| quoted(word.as_encoded_bytes())).collect();
    [&words.join(&b' ')[..], b"\n"].concat()
}

fn quoted(word: &[u8]) -> Vec<u8> {
    if !word.is_empty()
        && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"%+,-./:=@_".contains(byte))
    {
        return word.to_vec();
    }
    let option = ["-I", "-L", "-Wl,"].into_iter().find(|option| word.starts_with(option.as_bytes()));
    let (option, value) = word.split_at(option.map_or(0, str::len));
    let mut text = [option, b"\""].concat();
    for &byte in value {
        match byte {
            b'"' | b'$' | b'\\' | b'`' => text.extend([b'\\', byte]),
            // History expansion can be escaped only outside the quotes.
            b'!' => text.extend(br#""\!""#),
            _ => text.push(byte),
        }
    }
    text.push(b'"');
    text
}
