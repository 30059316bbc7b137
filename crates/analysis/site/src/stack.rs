//! Walking this thread's stack, with the unwinder that Rust's standard library links anyway.

use std::ffi::{c_int, c_void};
use std::ops::ControlFlow;

use tutti_sys::cpu::DWARF_FRAME_POINTER;

type Visitor<'a> = &'a mut dyn FnMut(StackFrame) -> ControlFlow<()>;

const GO_ON: c_int = 0;
const END_OF_STACK: c_int = 5;

unsafe extern "C" {
    fn _Unwind_Backtrace(step: extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: &mut c_int) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetGR(context: *mut c_void, register: c_int) -> usize;
    fn _Unwind_GetRegionStart(context: *mut c_void) -> usize;
}

/// A function that has been called and has not returned.
#[derive(Clone, Copy, Debug)]
pub struct StackFrame {
    /// Its first instruction.
    pub function: usize,
    /// An address within the call that it is making.
    pub address: usize,
    /// Its stack pointer.
    pub sp: usize,
    /// The register that may be its frame pointer, or 0 on a processor for which that is not known.
    pub fp: usize,
    /// Whether it makes no call, but a signal has stopped it at that address.
    pub is_interrupted: bool,
}

/// Visits this thread's stack frames from the innermost, until one has no unwind table.
pub fn walk(mut visit: impl FnMut(StackFrame) -> ControlFlow<()>) {
    let mut visitor: Visitor = &mut visit;
    // SAFETY: `step` takes the data for what it is, and it outlives the call.
    unsafe { _Unwind_Backtrace(step, (&raw mut visitor).cast()) };
}

extern "C" fn step(context: *mut c_void, data: *mut c_void) -> c_int {
    let mut is_interrupted = 0;
    // SAFETY: the unwinder gives a context, and the data of `walk`.
    let (visit, next, function, sp) = unsafe {
        let next = _Unwind_GetIPInfo(context, &mut is_interrupted);
        (&mut *data.cast::<Visitor>(), next, _Unwind_GetRegionStart(context), _Unwind_GetCFA(context))
    };
    // SAFETY: the unwinder follows this register, since functions must preserve it.
    let fp = DWARF_FRAME_POINTER.map_or(0, |register| unsafe { _Unwind_GetGR(context, register.into()) });
    let is_interrupted = is_interrupted != 0;
    // The instruction after a call may belong to another line.
    let address = next.checked_sub((!is_interrupted).into());
    match address.map(|address| visit(StackFrame { function, address, sp, fp, is_interrupted })) {
        Some(ControlFlow::Continue(())) => GO_ON,
        _ => END_OF_STACK,
    }
}
