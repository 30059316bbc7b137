//! From a watchpoint's hit to the program's instruction.

use std::ffi::{CStr, c_void};

use tutti_site::Site;
use tutti_sys::dynamic;
use tutti_sys::watchpoint::Hit;

use crate::snapshots;

/// These touch just the bytes that they are given, and use no stack.
const EXACT: [&CStr; 3] = [c"memcpy", c"memmove", c"memset"];

/// The length of the longest instruction with a mask.
const MAX_LEN: u64 = 12;

unsafe extern "C" {
    fn _Unwind_FindEnclosingFunction(address: *mut c_void) -> *mut c_void;
}

/// Nothing, if the hit is Tutti's own or may be harmless: the C library's string functions load whole vectors, also
/// beyond the end of a string. And some processors report the bytes that a vector's mask leaves out.
pub fn site(hit: Hit, is_store: bool) -> Option<Site> {
    let end = hit.instruction as u64 + 1;
    let code = snapshots::copy(&(end.checked_sub(MAX_LEN)?..end))?;
    if (0..code.len()).any(|start| is_masked(&code[start..])) {
        return None;
    }
    let file = dynamic::file_at(hit.instruction)?;
    let name = file.file_name()?.to_string_lossy();
    if !["libc.", "libc-", "ld-"].iter().any(|start| name.starts_with(start)) {
        return Site::at(hit.instruction);
    }
    // SAFETY: the unwinder only looks the address up in its tables.
    let function = unsafe { _Unwind_FindEnclosingFunction(hit.instruction as *mut c_void) };
    if EXACT.iter().filter_map(|name| dynamic::symbol(name)).any(|exact| exact.as_ptr() == function) {
        Site::at(hit.top_of_stack.checked_sub(1)?)
    } else {
        Site::at(hit.instruction).filter(|_| is_store)
    }
}

/// Whether these bytes are one x86-64 instruction that accesses memory under a mask, as a short `memset` does.
fn is_masked(code: &[u8]) -> bool {
    let operands = match code {
        // AVX-512, with a mask register.
        [0x62, _, _, mask, _, operands @ ..] if mask & 7 != 0 => operands,
        // AVX's `vmaskmov` and `vpmaskmov`.
        [0xc4, map, _, 0x2c..=0x2f | 0x8c | 0x8e, operands @ ..] if map & 0x1f == 2 => operands,
        _ => return false,
    };
    let [modrm, rest @ ..] = operands else { return false };
    let has_sib = modrm & 7 == 4;
    let base = rest.first().filter(|_| has_sib).unwrap_or(modrm) & 7;
    let displacement = match (modrm >> 6, base) {
        (0, 5) | (2, _) => 4,
        (0, _) => 0,
        (1, _) => 1,
        _ => return false,
    };
    // An immediate byte may follow.
    matches!(rest.len().checked_sub(usize::from(has_sib) + displacement), Some(0 | 1))
}

#[cfg(test)]
mod tests {
    use super::is_masked;

    #[test]
    fn masked_instructions_are_told_from_others() {
        let instructions: [(&str, &[u8], bool); 6] = [
            ("vmovdqu8 %ymm16,(%rax){%k1}", &[0x62, 0xe1, 0x7f, 0x29, 0x7f, 0x00], true),
            ("vmovupd %zmm0,0x40(%rdi,%rax,8){%k1}", &[0x62, 0xf1, 0xfd, 0x49, 0x11, 0x44, 0xc7, 0x01], true),
            ("vmaskmovpd %ymm0,%ymm1,8(%rip)", &[0xc4, 0xe2, 0x75, 0x2f, 0x05, 8, 0, 0, 0], true),
            ("vmovdqu64 %ymm16,(%rdi)", &[0x62, 0xe1, 0xfe, 0x28, 0x7f, 0x07], false),
            (
                "vmovdqu8 %ymm16,(%rax){%k1}; mov %eax,(%rdi)",
                &[0x62, 0xe1, 0x7f, 0x29, 0x7f, 0x00, 0x89, 0x07],
                false,
            ),
            ("mov %eax,(%rdi)", &[0x89, 0x07], false),
        ];
        instructions
            .into_iter()
            .for_each(|(text, code, expected)| assert_eq!(is_masked(code), expected, "{text}"));
    }
}
