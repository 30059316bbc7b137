//! Sites in this program, and in a C library that is built three ways.

use std::ffi::{CString, c_char, c_int, c_void};
use std::hint::black_box;
use std::process::Command;
use std::sync::Mutex;
use std::{fs, mem};

use tutti_site::lines::locate;
use tutti_site::{CallStack, Frame, Place, Site};

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// `f` is also how C++ mangles `float`.
const SOURCE: &str = "static void f(void (*mpi)(void)) {
    mpi();
}
void outer(void (*mpi)(void)) { f(mpi); }
";

static LAST: Mutex<Option<Site>> = Mutex::new(None);

#[inline(never)]
#[expect(non_snake_case)]
extern "C" fn MPI_Mock() {
    *LAST.lock().unwrap() = Some(Site::here());
}

fn last_place(depth: impl Fn(&Frame) -> bool) -> Place {
    let mut call_stack = LAST.lock().unwrap().take().unwrap().call_stack();
    call_stack.frames.truncate(call_stack.frames.iter().rposition(depth).unwrap() + 1);
    locate(&call_stack)
}

#[test]
fn a_place_is_as_exact_as_the_file_allows() {
    let line = line!() + 1;
    black_box(MPI_Mock as extern "C" fn())();
    let expected = format!("places.rs:{line} (places::a_place_is_as_exact_as_the_file_allows)");
    assert_eq!(last_place(|_| true).to_string(), expected);

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("caller.c"), SOURCE).unwrap();
    for (flag, expected) in [("-g", "caller.c:2 (f)"), ("-g0", "f+0x"), ("-s", "outer+0x")] {
        let library = folder.path().join(format!("lib{flag}.so"));
        let mut cc = Command::new("cc");
        cc.current_dir(&folder).args(["-shared", "-fPIC", flag, "caller.c", "-o"]).arg(&library);
        assert!(cc.status().unwrap().success());
        let path = CString::new(library.to_str().unwrap()).unwrap();
        // SAFETY: the library has just been built, with a function of this type.
        let outer: extern "C" fn(extern "C" fn()) =
            unsafe { mem::transmute(dlsym(dlopen(path.as_ptr(), 2), c"outer".as_ptr())) };
        outer(MPI_Mock);
        let place = last_place(|frame| frame.module == library).to_string();
        assert!(place.starts_with(expected), "{place}");
        outer(MPI_Mock);
        let inside = if flag == "-g" { " (caller.c:2)" } else { "" };
        let place = last_place(|_| true).to_string();
        assert!(place.starts_with("places.rs:"), "{place}");
        assert!(place.ends_with(&format!(") through outer in lib{flag}.so{inside}")), "{place}");
    }
}

#[test]
fn a_file_that_cannot_be_read_leaves_its_name() {
    let place = |frames| locate(&CallStack { frames, starts_in_library: false }).to_string();
    assert_eq!(place(vec![Frame { module: "/gone/a.out".into(), offset: 0x11c9 }]), "a.out+0x11c9");
    assert_eq!(place(vec![Frame { module: "Cargo.toml".into(), offset: 1 }]), "Cargo.toml+0x1");
    assert_eq!(place(Vec::new()), "an unknown place");
}
