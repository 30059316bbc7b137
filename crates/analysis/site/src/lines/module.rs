//! The symbols and debug information of one ELF file.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use addr2line::{Context, demangle_auto};
use elf::ElfStream;
use elf::abi::STT_FUNC;
use elf::endian::AnyEndian;
use gimli::{Dwarf, EndianRcSlice, NativeEndian, SectionId};

use crate::Place;
use crate::origin::is_mpi_library;

pub type Elf = ElfStream<AnyEndian, File>;

pub fn open(path: &Path) -> Option<Elf> {
    Elf::open_stream(File::open(path).ok()?).ok()
}

/// All that a file has of it.
pub fn debug_information(path: &Path) -> Option<Dwarf<EndianRcSlice<NativeEndian>>> {
    // No report shows the lines or variables of Tutti itself.
    let mut elf = open(path).filter(|_| !is_mpi_library(&path.to_string_lossy()))?;
    Dwarf::load(|id| section(&mut elf, id)).ok()
}

pub struct Module {
    path: String,
    functions: Vec<(Range<u64>, String)>,
    debug: Option<Context<EndianRcSlice<NativeEndian>>>,
}

impl Module {
    pub fn read(path: &Path) -> Self {
        let mut elf = open(path);
        Self {
            path: path.to_string_lossy().into(),
            functions: elf.as_mut().and_then(functions).unwrap_or_default(),
            debug: debug_information(path).and_then(|dwarf| Context::from_dwarf(dwarf).ok()),
        }
    }

    /// The compiler of the code at an address, with its options if it records them.
    pub fn producer(&self, address: u64) -> Option<String> {
        let unit = self.debug.as_ref()?.find_dwarf_and_unit(address).skip_all_loads()?;
        let name = unit.entries().next_dfs().ok()??.attr_value(gimli::DW_AT_producer)?;
        Some(String::from_utf8_lossy(&unit.attr_string(name).ok()?).into())
    }

    /// The places that an address stands for: those of inlined functions, and last that of the real one.
    pub fn places(&self, address: u64) -> Vec<Place> {
        let symbol = self.functions.iter().find(|(span, _)| span.contains(&address));
        let bare = Place {
            function: symbol.map(|(_, name)| readable(name.into())),
            module: self.path.clone(),
            offset: address - symbol.map_or(0, |(span, _)| span.start),
            ..Place::default()
        };
        let mut places = Vec::new();
        let mut frames =
            self.debug.as_ref().and_then(|debug| debug.find_frames(address).skip_all_loads().ok());
        while let Some(Ok(Some(frame))) = frames.as_mut().map(|frames| frames.next()) {
            let function = frame.function.as_ref().and_then(|it| it.raw_name().ok()).map(readable);
            let (file, line) = frame.location.map_or((None, None), |it| (it.file.map(String::from), it.line));
            places.push(Place { file, line, function, ..bare.clone() });
        }
        match places.last_mut() {
            // Line tables alone name a function without its path.
            Some(real) => real.function = bare.function.or(real.function.take()),
            None => places.push(bare),
        }
        places
    }
}

/// A function's name as its author wrote it, without C++'s parameters or the suffix of a compiler's clone.
fn readable(name: Cow<str>) -> String {
    // The demangler takes types too, and would read a C function `f` as `float`.
    let name = if name.starts_with('_') { demangle_auto(name, None) } else { name };
    let name = name.replace("(anonymous namespace)::", "");
    match name.split(['(', '.']).next().unwrap_or_default() {
        "MAIN__" => "main program".into(),
        name => name.into(),
    }
}

fn functions(elf: &mut Elf) -> Option<Vec<(Range<u64>, String)>> {
    let is_stripped = elf.symbol_table().ok()?.is_none();
    let (symbols, names) =
        if is_stripped { elf.dynamic_symbol_table() } else { elf.symbol_table() }.ok()??;
    let functions = symbols.iter().filter(|it| it.st_symtype() == STT_FUNC).filter_map(|it| {
        Some((it.st_value..it.st_value.checked_add(it.st_size)?, names.get(it.st_name as usize).ok()?.into()))
    });
    Some(functions.collect())
}

/// A section that is missing or compressed reads as empty.
fn section(elf: &mut Elf, id: SectionId) -> Result<EndianRcSlice<NativeEndian>, elf::ParseError> {
    let bytes = match elf.section_header_by_name(id.name())?.copied() {
        Some(header) if let (bytes, None) = elf.section_data(&header)? => Rc::from(bytes),
        _ => Rc::default(),
    };
    Ok(EndianRcSlice::new(bytes, NativeEndian))
}
