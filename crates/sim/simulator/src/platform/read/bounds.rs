//! What the XML parser must not be shown, since it would take stack or memory out of all proportion to the text.

use xmlparser::{ElementEnd, EntityDefinition, Token, Tokenizer};

use super::{MAX_BYTES, ParseError, Read};

const MAX_DEPTH: usize = 64;

/// The parser sets a node aside for each `<` and `=`. A text may have this many,
const FREE_MARKS: usize = 1 << 20;
/// or one in this many bytes, which no elements of a platform come close to.
const BYTES_PER_MARK: usize = 6;

/// How many references the parser follows from one.
const NESTED_REFERENCES: usize = 256;

pub fn check(text: &str) -> Read {
    let error =
        |offset: usize, cause| Err(ParseError { line: text[..offset].lines().count().max(1) as u32, cause });
    let count = |marks: &[u8]| text.bytes().filter(|byte| marks.contains(byte)).count();
    if count(b"<=") > FREE_MARKS.max(text.len() / BYTES_PER_MARK) {
        let cause = format!("over one in {BYTES_PER_MARK} characters is < or =, so this is no platform");
        return error(0, cause);
    }
    let (references, mut depth, mut longest, mut nesting) = (count(b"&"), 0, 0, 1);
    for token in Tokenizer::from(text).map_while(Result::ok) {
        match token {
            // The parser recurses.
            Token::ElementEnd { end: ElementEnd::Open, span } if depth == MAX_DEPTH => {
                return error(span.end(), format!("elements may nest {MAX_DEPTH} deep at most"));
            }
            Token::ElementEnd { end: ElementEnd::Open, .. } => depth += 1,
            Token::ElementEnd { end: ElementEnd::Close(..), .. } => depth = depth.saturating_sub(1),
            Token::EntityDeclaration { definition: EntityDefinition::EntityValue(value), .. } => {
                // These would nest unseen.
                if value.contains('<') {
                    return error(value.start(), "an <!ENTITY> may hold text, but no elements".into());
                }
                longest = value.len().max(longest);
                nesting = if value.contains('&') { NESTED_REFERENCES } else { nesting };
                if references.saturating_mul(longest * nesting) > MAX_BYTES as usize {
                    let cause = format!("entities may expand to {} MiB at most", MAX_BYTES >> 20);
                    return error(value.start(), cause);
                }
            }
            _ => {}
        }
    }
    Ok(())
}
