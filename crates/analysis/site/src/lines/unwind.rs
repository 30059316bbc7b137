//! Walking the stack of another process by the unwind tables of its files. No signal could do so unnoticed: its handler would
//! cut the program's sleeps short.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use elf::abi::PT_LOAD;
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext, UnwindSection,
};
use tutti_sys::process::Pid;
use tutti_sys::trace::{FRAME_POINTER, Registers, STACK_POINTER, Tracee, with_stopped};

use super::module::open;
use crate::{CallStack, Frame};

const DEPTH: usize = 128;

/// After this time the remaining processes are left out. There may be thousands, and each may take long to stop.
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// A section's address, as the file counts, and its bytes.
type Section = (u64, Vec<u8>);

/// What unwinding needs of an ELF file.
struct Tables {
    /// The address of the file's first byte.
    base: u64,
    index: Section,
    frames: Section,
}

impl Tables {
    fn read(path: &Path) -> Option<Self> {
        let mut elf = open(path)?;
        let first = elf.segments().iter().find(|segment| segment.p_type == PT_LOAD)?;
        let base = first.p_vaddr.wrapping_sub(first.p_offset);
        let mut section = |name: &str| {
            let header = *elf.section_header_by_name(name).ok()??;
            Some((header.sh_addr, elf.section_data(&header).ok()?.0.to_vec()))
        };
        Some(Self { base, index: section(".eh_frame_hdr")?, frames: section(".eh_frame")? })
    }

    /// The registers of the function that has called the one at `address`.
    fn caller(&self, address: u64, registers: &Registers, tracee: &Tracee) -> Option<Registers> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(self.index.0).set_eh_frame(self.frames.0);
        let frames = EhFrame::new(&self.frames.1, NativeEndian);
        let index =
            EhFrameHdr::new(&self.index.1, NativeEndian).parse(&bases, size_of::<usize>() as u8).ok()?;
        let entry =
            index.table()?.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset).ok()?;
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(&frames, &bases, &mut context, address).ok()?;
        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
        let frame = registers.general.get(usize::from(register.0))?.wrapping_add_signed(offset);
        let (mut caller, link) = (registers.clone(), entry.cie().return_address_register());
        for (register, rule) in row.registers() {
            match (caller.general.get_mut(usize::from(register.0)), rule) {
                (Some(value), RegisterRule::Offset(offset)) => {
                    *value = tracee.word(frame.wrapping_add_signed(*offset))?;
                }
                (Some(value), RegisterRule::Undefined) => *value = 0,
                _ => {}
            }
        }
        caller.general[STACK_POINTER] = frame;
        caller.instruction = *caller.general.get(usize::from(link.0))?;
        // The outermost function may leave its return address as it is.
        (caller.instruction != registers.instruction || frame != registers.general[STACK_POINTER])
            .then_some(caller)
    }
}

/// For code whose tables are missing, as the kernel's clock's are, or too intricate.
fn by_frame_pointer(registers: &Registers, tracee: &Tracee) -> Option<Registers> {
    let (frame, mut caller) = (registers.general[FRAME_POINTER], registers.clone());
    caller.instruction =
        tracee.word(frame.checked_add(8)?).filter(|_| frame >= registers.general[STACK_POINTER])?;
    (caller.general[FRAME_POINTER], caller.general[STACK_POINTER]) = (tracee.word(frame)?, frame + 16);
    Some(caller)
}

fn unwind(tracee: &Tracee, files: &mut HashMap<PathBuf, Option<Tables>>) -> Vec<Frame> {
    let (mut registers, mut frames) = (tracee.registers.clone(), Vec::new());
    for depth in 0..DEPTH {
        // The instruction after a call may belong to another line.
        let Some(address) = registers.instruction.checked_sub((depth > 0).into()) else { break };
        let by_tables = tracee.file_at(address).and_then(|(path, start)| {
            let tables = files.entry(path.into()).or_insert_with(|| Tables::read(path)).as_ref()?;
            let offset = address.wrapping_sub(start).wrapping_add(tables.base);
            frames.push(Frame { module: path.into(), offset });
            tables.caller(offset, &registers, tracee)
        });
        let Some(caller) = by_tables.or_else(|| by_frame_pointer(&registers, tracee)) else { break };
        registers = caller;
    }
    frames
}

pub fn sample(processes: &[Pid]) -> Vec<CallStack> {
    let (mut files, began) = (HashMap::new(), Instant::now());
    let stack = |&pid: &Pid| {
        let read = || with_stopped(pid, |tracee| unwind(tracee, &mut files));
        let frames = (began.elapsed() < TIME_LIMIT).then(read).flatten().unwrap_or_default();
        CallStack { frames, starts_in_library: false }
    };
    processes.iter().map(stack).collect()
}
