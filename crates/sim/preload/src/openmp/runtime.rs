//! Finding the OpenMP runtime that a call was meant for. Plug-ins, such as Python's modules, may each bring their own.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

/// Any of its functions. They all take integers and pointers, so passing on more of those than it has does no harm.
pub type Function = unsafe extern "C" fn(
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
) -> usize;
pub type Arguments = [usize; 11];

thread_local! {
    /// An address in the code of the parallel region that this thread is in, or 0.
    pub static REGION: Cell<usize> = const { Cell::new(0) };
}

/// A function of the runtime's.
pub struct Symbol {
    name: &'static CStr,
    /// Where the program's own libraries have it. It is dangling if they are known not to.
    global: AtomicPtr<c_void>,
}

impl Symbol {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, global: AtomicPtr::new(null_mut()) }
    }

    /// # Safety
    /// The arguments start with the function's.
    pub unsafe fn call(&self, [a, b, c, d, e, f, g, h, i, j, k]: Arguments) -> usize {
        // SAFETY: see `Function`.
        unsafe { std::mem::transmute::<*mut c_void, Function>(self.find())(a, b, c, d, e, f, g, h, i, j, k) }
    }

    fn find(&self) -> *mut c_void {
        let none = std::ptr::dangling_mut();
        // SAFETY: the name is a C string.
        let next =
            || Some(unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr()) }).filter(|it| !it.is_null());
        if self.global.load(Relaxed).is_null() {
            self.global.store(next().unwrap_or(none), Relaxed);
        }
        if self.global.load(Relaxed) != none {
            return self.global.load(Relaxed);
        }
        let found = self.as_seen_from(REGION.get()).or_else(|| self.as_seen_by_callers()).or_else(next);
        found.unwrap_or_else(|| panic!("the program calls {:?}, but has no OpenMP runtime", self.name))
    }

    fn as_seen_by_callers(&self) -> Option<*mut c_void> {
        let mut frames = [null_mut(); 32];
        // SAFETY: the array has the room.
        let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
        frames[..count as usize].iter().find_map(|frame| self.as_seen_from(frame.addr()))
    }

    /// Looks among the dependencies of the library that holds an address.
    fn as_seen_from(&self, address: usize) -> Option<*mut c_void> {
        let library = library_at(address)?;
        // SAFETY: both names are C strings, and no library is loaded or unloaded.
        let found = unsafe {
            let handle = libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            (!handle.is_null()).then(|| (libc::dlsym(handle, self.name.as_ptr()), libc::dlclose(handle)).0)?
        };
        let own = library_at(std::ptr::from_ref(self).addr())?;
        (library_at(found.addr())?.dli_fbase != own.dli_fbase).then_some(found)
    }
}

fn library_at(address: usize) -> Option<libc::Dl_info> {
    let mut library = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and fills the record if it succeeds.
    unsafe {
        (libc::dladdr(address as *const c_void, library.as_mut_ptr()) != 0).then(|| library.assume_init())
    }
}
