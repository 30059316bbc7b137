//! The numbers that a variable's type holds, and where.

use std::collections::HashMap;
use std::rc::Rc;

use gimli::*;

use super::{Entry, UnitRef, inherited, name};

/// How deeply types may nest.
const MAX_DEPTH: u32 = 64;

/// How the bits of a number are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Encoding {
    Signed,
    Unsigned,
    /// An enumeration, a truth value or a pointer.
    Integer,
    Real,
}

/// A type.
#[derive(Debug, Default)]
pub struct Layout {
    /// Absent if only the running program knows it.
    pub size: Option<u64>,
    shape: Shape,
}

#[derive(Debug, Default)]
enum Shape {
    /// It may hold anything, as bytes and unions do, or its description is not understood.
    #[default]
    Opaque,
    Number(Encoding, String),
    Array(Rc<Layout>),
    /// By their offsets.
    Members(Vec<(u64, Rc<Layout>)>),
}

/// What a type has at some offset.
#[derive(Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Content<'a> {
    /// Anything may lie in so many bytes from there.
    Any(u64),
    /// So many numbers of one type start there.
    Numbers {
        encoding: Encoding,
        size: u64,
        name: &'a str,
        count: u64,
    },
    /// The offset is within a number of this type.
    Middle(&'a str),
    Padding,
}

impl Layout {
    /// What lies at an offset.
    pub fn at(&self, offset: u64) -> Content<'_> {
        let rest = self.size.map_or(u64::MAX, |size| size.saturating_sub(offset));
        match &self.shape {
            Shape::Opaque => Content::Any(rest),
            Shape::Number(_, name) if offset > 0 => Content::Middle(name),
            &Shape::Number(encoding, ref name) => Content::Numbers { encoding, size: rest, name, count: 1 },
            Shape::Array(element) => {
                let Some(stride) = element.size.filter(|&size| size > 0) else { return Content::Any(rest) };
                let (mut content, start) = (element.at(offset % stride), element.at(0));
                match (&mut content, start) {
                    (Content::Any(len), Content::Any(whole)) if whole == stride => *len = rest,
                    (
                        Content::Numbers { size, count, .. },
                        Content::Numbers { size: each, count: whole, .. },
                    ) if each.saturating_mul(whole) == stride => *count = rest / *size,
                    _ => {}
                }
                content
            }
            Shape::Members(members) => {
                let holds = |(start, member): &&(u64, Rc<Self>)| {
                    offset
                        .checked_sub(*start)
                        .is_some_and(|within| member.size.is_none_or(|size| within < size))
                };
                // In C++, a member may lie in the padding of a base class, or where an empty one is.
                let mut contents = members.iter().filter(holds).map(|(start, it)| it.at(offset - start));
                contents.find(|content| *content != Content::Padding).unwrap_or(Content::Padding)
            }
        }
    }

    fn number(encoding: Encoding, size: u64, name: String) -> Self {
        Self { size: Some(size), shape: if size > 1 { Shape::Number(encoding, name) } else { Shape::Opaque } }
    }
}

/// Reads the types of one unit, each once.
pub struct Types<'a> {
    unit: UnitRef<'a>,
    known: HashMap<UnitOffset, Rc<Layout>>,
}

fn number(entry: &Entry, attribute: DwAt) -> Option<u64> {
    entry.attr_value(attribute)?.udata_value()
}

impl<'a> Types<'a> {
    pub fn new(unit: UnitRef<'a>) -> Self {
        Self { unit, known: HashMap::new() }
    }

    /// That of a variable.
    pub fn of(&mut self, variable: &Entry) -> Rc<Layout> {
        self.type_of(variable, 0)
    }

    /// That which a variable points to, if it is a pointer.
    pub fn pointee(&mut self, variable: &Entry) -> Option<Rc<Layout>> {
        let pointer = self.resolve(variable).filter(|it| it.tag() == DW_TAG_pointer_type)?;
        Some(self.of(&pointer))
    }

    /// The description of an entry's type, behind any other names and qualifiers.
    fn resolve(&self, entry: &Entry) -> Option<Entry> {
        let step = |entry: &Entry| match inherited(self.unit, entry, DW_AT_type)? {
            AttributeValue::UnitRef(offset) => self.unit.entry(offset).ok(),
            _ => None,
        };
        const ALIASES: [DwTag; 5] = [
            DW_TAG_typedef,
            DW_TAG_const_type,
            DW_TAG_volatile_type,
            DW_TAG_restrict_type,
            DW_TAG_atomic_type,
        ];
        std::iter::successors(step(entry), step)
            .take(MAX_DEPTH as usize)
            .find(|it| !ALIASES.contains(&it.tag()))
    }

    fn type_of(&mut self, entry: &Entry, depth: u32) -> Rc<Layout> {
        let Some(entry) = self.resolve(entry).filter(|_| depth < MAX_DEPTH) else { return Rc::default() };
        if !self.known.contains_key(&entry.offset()) {
            let layout = self.read(&entry, depth + 1).unwrap_or_default();
            self.known.insert(entry.offset(), Rc::new(layout));
        }
        self.known[&entry.offset()].clone()
    }

    #[expect(non_upper_case_globals, reason = "DWARF's names")]
    fn read(&mut self, entry: &Entry, depth: u32) -> Option<Layout> {
        let size = number(entry, DW_AT_byte_size);
        Some(match entry.tag() {
            DW_TAG_base_type => {
                let (size, name) = (size?, name(self.unit, entry)?);
                let AttributeValue::Encoding(encoding) = entry.attr_value(DW_AT_encoding)? else {
                    return None;
                };
                match encoding {
                    DW_ATE_signed => Layout::number(Encoding::Signed, size, name),
                    DW_ATE_unsigned => Layout::number(Encoding::Unsigned, size, name),
                    DW_ATE_boolean | DW_ATE_UTF => Layout::number(Encoding::Integer, size, name),
                    DW_ATE_float => Layout::number(Encoding::Real, size, name),
                    DW_ATE_complex_float => {
                        let part = Rc::new(Layout::number(Encoding::Real, size / 2, name));
                        Layout { size: Some(size), shape: Shape::Array(part) }
                    }
                    _ => Layout { size: Some(size), shape: Shape::Opaque },
                }
            }
            DW_TAG_enumeration_type => Layout::number(Encoding::Integer, size?, "an enumeration".into()),
            DW_TAG_pointer_type => {
                Layout::number(Encoding::Integer, size_of::<usize>() as u64, "a pointer".into())
            }
            // What has a location for its data is only a descriptor of that.
            _ if entry.has_attr(DW_AT_data_location) => return None,
            DW_TAG_array_type => {
                let element = self.type_of(entry, depth);
                let lengths = self.children(entry)?.into_iter().map(|range| self.length(&range));
                let size = lengths.chain([element.size]).try_fold(1, |all, it| it?.checked_mul(all));
                Layout { size: size.filter(|&size| size > 0), shape: Shape::Array(element) }
            }
            DW_TAG_structure_type | DW_TAG_class_type => self.structure(entry, size?, depth)?,
            DW_TAG_union_type | DW_TAG_string_type => Layout { size, shape: Shape::Opaque },
            _ => return None,
        })
    }

    #[expect(non_upper_case_globals, reason = "DWARF's names")]
    fn structure(&mut self, entry: &Entry, size: u64, depth: u32) -> Option<Layout> {
        let (opaque, mut members) = (Layout { size: Some(size), shape: Shape::Opaque }, Vec::new());
        for child in self.children(entry)? {
            match child.tag() {
                DW_TAG_member if child.has_attr(DW_AT_declaration) => {}
                DW_TAG_member | DW_TAG_inheritance => match number(&child, DW_AT_data_member_location) {
                    Some(offset) if !child.has_attr(DW_AT_bit_size) => {
                        members.push((offset, self.type_of(&child, depth)))
                    }
                    _ => return Some(opaque),
                },
                DW_TAG_variant_part => return Some(opaque),
                _ => {}
            }
        }
        // An initializer may make a flexible array at the end as long as it likes.
        let has_size = members.last().is_none_or(|(_, last)| last.size.is_some());
        Some(Layout { size: has_size.then_some(size), shape: Shape::Members(members) })
    }

    fn children(&self, entry: &Entry) -> Option<Vec<Entry>> {
        let mut tree = self.unit.entries_tree(Some(entry.offset())).ok()?;
        let (mut nodes, mut children) = (tree.root().ok()?.children(), Vec::new());
        while let Some(node) = nodes.next().ok()? {
            children.push(node.entry().clone());
        }
        Some(children)
    }

    /// That of one dimension of an array.
    fn length(&self, range: &Entry) -> Option<u64> {
        let bound = |attribute| match range.attr_value(attribute)? {
            AttributeValue::Sdata(value) => Some(value),
            value => value.udata_value().map(|value| value as i64),
        };
        if range.has_attr(DW_AT_count) {
            return bound(DW_AT_count)?.try_into().ok();
        }
        let lower =
            if range.has_attr(DW_AT_lower_bound) { bound(DW_AT_lower_bound)? } else { self.first_index()? };
        bound(DW_AT_upper_bound)?.checked_sub(lower)?.checked_add(1)?.try_into().ok()
    }

    fn first_index(&self) -> Option<i64> {
        let root = self.unit.entry(self.unit.header.root_offset()).ok()?;
        let AttributeValue::Language(language) = root.attr_value(DW_AT_language)? else { return None };
        let is_fortran = language.static_string()?.contains("Fortran");
        Some(language.default_lower_bound().map_or(is_fortran.into(), |bound| bound as i64))
    }
}
