//! A buffer must lie within the variable or the block from `malloc` that it starts in, and have that one's types.

use tutti_datatype::{NumberKind, Predefined};
use tutti_journal::{BufferUse, Record};
use tutti_site::Storage;
use tutti_site::variables::{Content, Encoding, Layout, Variable, Variables};

use crate::Kind;
use crate::context::Context;
use crate::elements::{Elements, Span};
use crate::findings::Note;

/// How many arrays of one buffer are compared, and how many members for each.
const MAX_STEPS: usize = 256;

#[derive(Default)]
pub struct Declarations(Variables);

/// What is wrong with a buffer, the worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    Freed,
    Size,
    Type,
    Sign,
}

/// A flaw, and the words for it.
type Mismatch = (Flaw, String);

impl Declarations {
    pub fn record(&mut self, cx: &mut Context, process: usize, record: &Record) -> Option<()> {
        let Record::Buffer(BufferUse { at, parameter, data, is_one_object, storage }) = record else {
            return None;
        };
        let elements = cx.elements(process, data);
        let buffer = Buffer { span: elements.span()?, elements: &elements, is_one_object: *is_one_object };
        let ((flaw, words), is_sure) = match storage {
            Storage::Freed => ((Flaw::Freed, "which start in freed memory".into()), true),
            Storage::Heap { span, is_sure, .. } if let Some(room) = buffer.room_if_short(span.end) => {
                let words = format!("its block from malloc has at most {} bytes", span.end - span.start);
                ((Flaw::Size, buffer.lacks_room(&words, room, span.start)), *is_sure)
            }
            // A pointer that is left from an earlier block may have the same address.
            Storage::Heap { pointers, span, .. } => {
                let (frame, addresses) = pointers.as_ref()?;
                let locals = self.0.locals(frame).into_iter().filter(|it| addresses.contains(&it.address));
                let differences = locals.filter(|it| it.is_in_scope).filter_map(|pointer| {
                    let subject = format!("what `{}` points to", pointer.name);
                    Some(buffer.difference(&subject, pointer.pointee.as_ref()?, span.start))
                });
                (mildest(differences)?, false)
            }
            Storage::Stack(_) | Storage::Static { .. } => {
                let variables = self.0.at(storage, buffer.span.start as u64);
                let mismatches = Vec::from_iter(variables.iter().map(|it| buffer.mismatch(it)));
                // An optimizer blurs the scopes, so one that seems to be out of its own may still be meant.
                let is_sure = !variables.iter().any(|it| it.may_be_displaced);
                let meant = variables
                    .iter()
                    .zip(mismatches)
                    .filter(|(it, mismatch)| it.is_in_scope || !is_sure && mismatch.is_none());
                (mildest(meant.map(|(_, mismatch)| mismatch))?, is_sure)
            }
        };
        let (kind, summary) = match (flaw, is_sure) {
            (Flaw::Freed, _) => (Kind::BufferSize, "a buffer has been freed"),
            (Flaw::Size, true) => (Kind::BufferSize, "a buffer is too small"),
            (Flaw::Size, false) => (Kind::SuspectBuffer, "a buffer seems to be too small"),
            (Flaw::Type, true) => (Kind::BufferType, "a buffer is not of its datatype"),
            (Flaw::Type, false) => (Kind::SuspectBuffer, "a buffer seems not to be of its datatype"),
            (Flaw::Sign, _) => (Kind::SuspectBuffer, "a buffer and its datatype differ in signedness"),
        };
        cx.report(
            kind,
            summary,
            [Note::new(process, *at, format_args!("{parameter} has {elements}, {words}"))],
        );
        Some(())
    }
}

/// Of the variables that a buffer may mean, that which fits best counts.
fn mildest(mismatches: impl Iterator<Item = Option<Mismatch>>) -> Option<Mismatch> {
    mismatches.collect::<Option<Vec<_>>>()?.into_iter().max()
}

struct Buffer<'a> {
    elements: &'a Elements,
    span: Span,
    is_one_object: bool,
}

impl Buffer<'_> {
    /// How many bytes it has before the end of its object, if it needs more. A datatype that is made of addresses may
    /// join several objects, but does not if its first element lies within this one.
    fn room_if_short(&self, end: u64) -> Option<u64> {
        let is_within = |span: &Span| span.end as u64 <= end;
        let is_one_object = self.is_one_object || is_within(&self.elements.first().span()?);
        (is_one_object && !is_within(&self.span)).then(|| end - self.span.start as u64)
    }

    fn lacks_room(&self, object: &str, room: u64, start: u64) -> String {
        let needed = self.span.end.abs_diff(self.span.start);
        match self.span.start as u64 - start {
            0 => format!("which need {needed} bytes, but {object}"),
            offset => {
                format!("which need {needed} bytes from byte {offset} on, but {object}, so {room} are left")
            }
        }
    }

    fn mismatch(&self, Variable { name, address, layout, .. }: &Variable) -> Option<Mismatch> {
        let size = layout.size?;
        match self.room_if_short(address.saturating_add(size)) {
            Some(room) => {
                Some((Flaw::Size, self.lacks_room(&format!("`{name}` has {size}"), room, *address)))
            }
            None => self.difference(&format!("`{name}`"), layout, *address),
        }
    }

    /// Compares those of its numbers that lie in an object.
    fn difference(&self, subject: &str, layout: &Layout, address: u64) -> Option<Mismatch> {
        let size = layout.size?;
        let differences = self.elements.arrays(MAX_STEPS).into_iter().filter_map(|(start, len, basic)| {
            let start = (start as u64).checked_sub(address)?;
            let (flaw, offset, found) = compare(layout, start..size.min(start.saturating_add(len)), basic)?;
            Some((flaw, offset, found, basic))
        });
        let (flaw, offset, found, basic) = differences.min_by_key(|&(flaw, offset, ..)| (flaw, offset))?;
        Some((
            flaw,
            format!("but {subject} has {found} at byte {offset}, where the datatype has {}", basic.name()),
        ))
    }
}

/// The worst place where an array of a basic type is not what an object has. Bytes and characters may stand for anything.
fn compare(
    layout: &Layout,
    mut bytes: std::ops::Range<u64>,
    basic: Predefined,
) -> Option<(Flaw, u64, String)> {
    let (kind, width) = basic.number();
    let (width, mut sign) = (Some(width as u64).filter(|&width| width > 1)?, None);
    for _ in 0..MAX_STEPS {
        let offset = bytes.start;
        if bytes.is_empty() {
            break;
        }
        let len = match layout.at(offset) {
            Content::Any(len) => len.max(1),
            Content::Padding => return Some((Flaw::Type, offset, "padding".into())),
            Content::Middle(name) => return Some((Flaw::Type, offset, format!("the middle of {name}"))),
            Content::Numbers { encoding, size, name, count } => {
                if size != width || (encoding == Encoding::Real) != (kind == NumberKind::Real) {
                    return Some((Flaw::Type, offset, name.into()));
                }
                if let (Encoding::Signed, NumberKind::Unsigned) | (Encoding::Unsigned, NumberKind::Signed) =
                    (encoding, kind)
                {
                    sign.get_or_insert((Flaw::Sign, offset, name.into()));
                }
                size.saturating_mul(count.max(1))
            }
        };
        bytes.start = offset.saturating_add(len);
    }
    sign
}
