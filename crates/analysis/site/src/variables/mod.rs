//! The variables at an address, from the debug information of the file that a [`Storage`] names.
//!
//! Like [`lines`](crate::lines) it runs in the launcher, and what it cannot read only stays unknown.

mod layout;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::rc::Rc;

use gimli::*;
use layout::Types;
pub use layout::{Content, Encoding, Layout};

use crate::{LiveFrame, Storage, lines};

type Bytes = EndianRcSlice<NativeEndian>;
type Entry = DebuggingInformationEntry<Bytes>;
type UnitRef<'a> = gimli::UnitRef<'a, Bytes>;

/// How many variables before an address may reach over it, as by Fortran's `EQUIVALENCE`.
const MAX_OVERLAPPING: usize = 64;

/// A variable of a running process.
#[derive(Clone)]
pub struct Variable {
    /// As the source has it.
    pub name: Rc<str>,
    /// Where it starts.
    pub address: u64,
    /// Its type.
    pub layout: Rc<Layout>,
    /// What it points to, if it is a pointer.
    pub pointee: Option<Rc<Layout>>,
    /// Whether the call lies within its scope.
    pub is_in_scope: bool,
    /// Whether it is a local whose place a nameless temporary may have just now.
    pub may_be_displaced: bool,
}

/// What an address is counted from.
#[derive(Clone, Copy, PartialEq)]
enum Base {
    Module,
    FrameAddress,
    FramePointer,
    StackPointer,
}

/// A variable in a file. The address is a distance from the base.
struct Declared {
    base: Base,
    variable: Variable,
    scope: Code,
    /// That of its declaration, unless its function is inlined.
    line: Option<u64>,
}

/// Addresses of instructions.
type Code = Rc<[Range<u64>]>;

struct Function {
    code: Code,
    base: Option<Base>,
    locals: Vec<Declared>,
}

/// All the variables of one file.
#[derive(Default)]
struct Module {
    /// By their addresses.
    statics: Vec<Variable>,
    functions: Vec<Function>,
    /// The start and end of each function's pieces, in order, with its index.
    code: Vec<(u64, u64, usize)>,
    /// The lines of the calls that have been looked up, by their addresses.
    call_lines: HashMap<u64, u64>,
}

/// The files that have been read.
#[derive(Default)]
pub struct Variables(HashMap<OsString, Module>);

impl Variables {
    /// Those that have an address among their bytes. There are several if they share their place.
    pub fn at(&mut self, storage: &Storage, address: u64) -> Vec<Variable> {
        let mut near = match storage {
            Storage::Stack(frame) => self.locals(frame),
            Storage::Static { module, bias } => {
                let statics = &self.module(module).statics;
                let before =
                    &statics[..statics.partition_point(|it| it.address <= address.wrapping_sub(*bias))];
                let last = &before[before.len().saturating_sub(MAX_OVERLAPPING)..];
                last.iter()
                    .map(|it| Variable { address: it.address.wrapping_add(*bias), ..it.clone() })
                    .collect()
            }
            Storage::Heap { .. } | Storage::Freed => Vec::new(),
        };
        near.retain(|it| {
            address.checked_sub(it.address).is_some_and(|offset| offset < it.layout.size.unwrap_or(1))
        });
        near
    }

    /// Those of a stack frame that have a fixed place in it.
    pub fn locals(&mut self, frame: &LiveFrame) -> Vec<Variable> {
        let (Module { functions, code, call_lines, .. }, call) =
            (self.module(&frame.call.module), frame.call.offset);
        let piece = code[..code.partition_point(|&(start, ..)| start <= call)].last();
        let Some(function) = piece.filter(|&&(_, end, _)| call < end).map(|&(.., index)| &functions[index])
        else {
            return Vec::new();
        };
        // Debug information has a variable's scope begin with its block, and not with its declaration.
        let find_line =
            || lines::places(&frame.call).pop().and_then(|it| it.line).map_or(u64::MAX, u64::from);
        let call_line = *call_lines.entry(call).or_insert_with(find_line);
        let placed = |Declared { base, variable, scope, line }: &Declared| Variable {
            address: variable.address.wrapping_add(match base {
                Base::FramePointer => frame.frame_pointer,
                Base::StackPointer => frame.span.start,
                _ => frame.span.end,
            }),
            is_in_scope: line.is_none_or(|line| line <= call_line)
                && scope.iter().any(|code| code.contains(&call)),
            ..variable.clone()
        };
        function.locals.iter().map(placed).collect()
    }

    fn module(&mut self, path: &OsStr) -> &mut Module {
        self.0.entry(path.to_owned()).or_insert_with(|| Module::read(path))
    }
}

impl Module {
    fn read(path: &OsStr) -> Self {
        let mut module = Self::default();
        let Some(dwarf) = lines::debug_information(path.as_ref()) else { return module };
        for unit in dwarf.units().map_while(|header| dwarf.unit(header.ok()?).ok()) {
            module.read_unit(unit.unit_ref(&dwarf));
        }
        module.statics.sort_by_key(|it| it.address);
        for (index, function) in module.functions.iter().enumerate() {
            module.code.extend(function.code.iter().map(|code| (code.start, code.end, index)));
        }
        module.code.sort_unstable();
        module
    }

    #[expect(non_upper_case_globals, reason = "DWARF's names")]
    fn read_unit(&mut self, unit: UnitRef) -> Option<()> {
        let (mut entries, mut types) = (unit.entries(), Types::new(unit));
        // The depth, function and code of each scope around the entry.
        let mut scopes = Vec::<(isize, Option<usize>, Code)>::new();
        let (mut common_block, mut producer) = (isize::MAX, String::new());
        while let Some(entry) = entries.next_dfs().ok()? {
            scopes.truncate(scopes.partition_point(|&(depth, ..)| depth < entry.depth()));
            let (function, scope) =
                scopes.last().map_or((None, None), |(_, function, code)| (*function, Some(code)));
            // Fortran lets a buffer go on through the later variables of a common block.
            if entry.depth() > common_block {
                continue;
            }
            common_block = isize::MAX;
            match entry.tag() {
                DW_TAG_compile_unit => producer = text(unit, entry, DW_AT_producer).unwrap_or_default(),
                DW_TAG_common_block => common_block = entry.depth(),
                DW_TAG_subprogram => {
                    let code = code(unit, entry);
                    scopes.push((
                        entry.depth(),
                        (!code.is_empty()).then_some(self.functions.len()),
                        code.clone(),
                    ));
                    let base = frame_base(unit, entry);
                    self.functions.extend((!code.is_empty()).then(|| Function {
                        code,
                        base,
                        locals: Vec::new(),
                    }));
                }
                DW_TAG_lexical_block | DW_TAG_inlined_subroutine => {
                    scopes.push((entry.depth(), function, code(unit, entry)))
                }
                DW_TAG_variable | DW_TAG_formal_parameter => {
                    let function = function.map(|it| &mut self.functions[it]);
                    let frame = function.as_ref().and_then(|it| it.base);
                    let Some((base, address)) = location(unit, entry, frame) else { continue };
                    let mut variable = Variable {
                        name: name(unit, entry).unwrap_or_else(|| "a nameless variable".into()).into(),
                        address,
                        layout: types.of(entry),
                        pointee: types.pointee(entry),
                        is_in_scope: true,
                        may_be_displaced: false,
                    };
                    match (base, function.zip(scope)) {
                        // The linker has dropped it.
                        (Base::Module, _) if address == 0 => {}
                        (Base::Module, _) => self.statics.push(variable),
                        (_, Some((function, scope))) => {
                            let is_in_block = !Rc::ptr_eq(scope, &function.code);
                            variable.may_be_displaced =
                                may_share_place(&producer, is_in_block, variable.layout.size);
                            let line = entry.attr_value(DW_AT_decl_line).and_then(|it| it.udata_value());
                            function.locals.push(Declared { base, variable, scope: scope.clone(), line })
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        Some(())
    }
}

/// Whether a compiler may put a temporary or a compound literal in the place of a local that is declared but not yet in
/// use. Even without optimization GCC does so for the large locals of inner blocks, and for all if it protects the stack.
fn may_share_place(producer: &str, is_in_block: bool, size: Option<u64>) -> bool {
    /// GCC's parameter `min-size-for-stack-sharing`.
    const LARGE: u64 = 32;
    let protection = producer.split(' ').rfind(|option| option.contains("stack-protector"));
    !lines::has_not_optimized(producer)
        || producer.starts_with("GNU C++")
        || protection.is_some_and(|option| option != "-fno-stack-protector")
        || is_in_block && size.is_none_or(|size| size >= LARGE)
}

/// An attribute of an entry, or of the declaration that it completes.
fn inherited(unit: UnitRef, entry: &Entry, attribute: DwAt) -> Option<AttributeValue<Bytes>> {
    let declaration = |entry: &Entry| {
        let link = entry.attr_value(DW_AT_abstract_origin).or_else(|| entry.attr_value(DW_AT_specification));
        if let AttributeValue::UnitRef(offset) = link? { unit.entry(offset).ok() } else { None }
    };
    let declarations = || std::iter::successors(declaration(entry), declaration).take(4);
    entry.attr_value(attribute).or_else(|| declarations().find_map(|it| it.attr_value(attribute)))
}

fn name(unit: UnitRef, entry: &Entry) -> Option<String> {
    text(unit, entry, DW_AT_name)
}

fn text(unit: UnitRef, entry: &Entry, attribute: DwAt) -> Option<String> {
    Some(unit.attr_string(inherited(unit, entry, attribute)?).ok()?.to_string_lossy().ok()?.into_owned())
}

/// The linker leaves the code that it has dropped at address 0.
fn code(unit: UnitRef, entry: &Entry) -> Code {
    let mut ranges = unit.die_ranges(entry).ok();
    let ranges = std::iter::from_fn(|| ranges.as_mut()?.next().ok()?);
    ranges.filter(|it| it.begin > 0).map(|it| it.begin..it.end).collect()
}

/// The operation of an expression that has just one.
fn only_operation(unit: UnitRef, entry: &Entry, attribute: DwAt) -> Option<Operation<Bytes>> {
    let mut operations = entry.attr_value(attribute)?.exprloc_value()?.operations(unit.encoding());
    operations.next().ok()?.filter(|_| matches!(operations.next(), Ok(None)))
}

fn register_base(Register(number): Register) -> Option<Base> {
    match Some(number) {
        tutti_sys::cpu::DWARF_FRAME_POINTER => Some(Base::FramePointer),
        tutti_sys::cpu::DWARF_STACK_POINTER => Some(Base::StackPointer),
        _ => None,
    }
}

fn frame_base(unit: UnitRef, function: &Entry) -> Option<Base> {
    match only_operation(unit, function, DW_AT_frame_base)? {
        Operation::CallFrameCFA => Some(Base::FrameAddress),
        Operation::Register { register } => register_base(register),
        _ => None,
    }
}

fn location(unit: UnitRef, variable: &Entry, frame: Option<Base>) -> Option<(Base, u64)> {
    match only_operation(unit, variable, DW_AT_location)? {
        Operation::Address { address } => Some((Base::Module, address)),
        Operation::AddressIndex { index } => Some((Base::Module, unit.address(index).ok()?)),
        Operation::FrameOffset { offset } => Some((frame?, offset as u64)),
        Operation::RegisterOffset { register, offset, .. } => Some((register_base(register)?, offset as u64)),
        _ => None,
    }
}
