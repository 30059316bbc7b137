//! The symbols and debug information of one ELF file.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use addr2line::{Context, demangle_auto};
use elf::ElfStream;
use elf::abi::{ELFCOMPRESS_ZLIB, STT_FUNC};
use elf::endian::AnyEndian;
use gimli::{Dwarf, EndianRcSlice, NativeEndian, SectionId};
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use crate::Place;
use crate::origin::{is_c_library, is_mpi_library};

pub type Elf = ElfStream<AnyEndian, File>;

pub fn open(path: &Path) -> Option<Elf> {
    Elf::open_stream(File::open(path).ok()?).ok()
}

/// Where a distribution's packages put debug information.
const BY_BUILD_ID: &str = "/usr/lib/debug/.build-id";

/// The file itself, or the one to which its debug information has been moved.
fn open_for_debugging(path: &Path) -> Option<Elf> {
    let mut elf = open(path)?;
    separate_file(&mut elf, path).or(Some(elf))
}

fn separate_file(elf: &mut Elf, path: &Path) -> Option<Elf> {
    // The C library is in every stack, and its lines would pass for the user's in a program that has none.
    let is_wanted = !is_c_library(&path.to_string_lossy());
    (is_wanted && elf.section_header_by_name(".debug_info").ok()?.is_none()).then_some(())?;
    let (id, folder) = (build_id(elf)?, path.parent()?);
    let digits = String::from_iter(id.iter().map(|byte| format!("{byte:02x}")));
    let (first, rest) = digits.split_at_checked(2)?;
    let mut paths = vec![PathBuf::from(format!("{BY_BUILD_ID}/{first}/{rest}.debug"))];
    if let Ok(name) = CStr::from_bytes_until_nul(&section(elf, ".gnu_debuglink").unwrap_or_default()) {
        let name = OsStr::from_bytes(name.to_bytes());
        paths.extend([folder.join(name), folder.join(".debug").join(name)]);
    }
    let mut files = paths.iter().filter_map(|path| open(path));
    files.find_map(|mut file| (build_id(&mut file)? == id).then_some(file))
}

fn build_id(elf: &mut Elf) -> Option<Vec<u8>> {
    // The note's three numbers, and "GNU".
    const HEADER_BYTES: usize = 16;
    Some(section(elf, ".note.gnu.build-id")?.get(HEADER_BYTES..)?.into())
}

/// All that there is for a file.
pub fn debug_information(path: &Path) -> Option<Dwarf<EndianRcSlice<NativeEndian>>> {
    // No report shows the lines or variables of Tutti itself.
    (!is_mpi_library(&path.to_string_lossy())).then_some(())?;
    let mut elf = open_for_debugging(path)?;
    let load = |id: SectionId| {
        Ok::<_, ()>(EndianRcSlice::new(section(&mut elf, id.name()).unwrap_or_default(), NativeEndian))
    };
    Dwarf::load(load).ok()
}

pub struct Module {
    path: String,
    functions: Vec<(Range<u64>, String)>,
    debug: Option<Context<EndianRcSlice<NativeEndian>>>,
}

impl Module {
    pub fn read(path: &Path) -> Self {
        let mut elf = open_for_debugging(path);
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

/// Its bytes, unless it is missing, damaged, or compressed with anything but zlib.
fn section(elf: &mut Elf, name: &str) -> Option<Rc<[u8]>> {
    let header = *elf.section_header_by_name(name).ok()??;
    match elf.section_data(&header).ok()? {
        (bytes, None) => Some(bytes.into()),
        (bytes, Some(it)) if it.ch_type == ELFCOMPRESS_ZLIB => {
            decompress_to_vec_zlib_with_limit(bytes, it.ch_size as usize).ok().map(Rc::from)
        }
        _ => None,
    }
}
