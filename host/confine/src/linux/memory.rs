//! Frees a reaper's copy of the host's memory. Otherwise each page that the host changes after the fork would be kept
//! twice, for as long as the process runs.
#![allow(unsafe_code, reason = "no safe call discards a mapping's pages")]

use std::ops::Range;

use rustix::fs::{Mode, OFlags, open};

/// Smaller mappings are left alone. They hold little, and the libraries' own data is among them.
const LARGE: usize = 4 << 20;

/// Discards the pages of this process's large anonymous mappings, except those with its stack and its thread's data.
///
/// # Safety
///
/// The process must have one thread, and must never again read anything that was allocated.
pub(super) unsafe fn discard_heap() {
    let Ok(maps) = open(c"/proc/self/maps", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()) else { return };
    let (mut chunk, mut line, mut length) = ([0; 4096], [0; 96], 0);
    // SAFETY: the function only returns an address.
    let kept = [chunk.as_ptr().addr(), unsafe { libc::__errno_location() }.addr()];
    while let Ok(count @ 1..) = rustix::io::read(&maps, &mut chunk) {
        for &byte in &chunk[..count] {
            if byte == b'\n' {
                if let Some(range) = anonymous(&line[..std::mem::take(&mut length)])
                    && range.len() >= LARGE
                    && !kept.iter().any(|address| range.contains(address))
                {
                    // SAFETY: the caller reads none of it again.
                    unsafe { libc::madvise(range.start as _, range.len(), libc::MADV_DONTNEED) };
                }
            } else if let Some(place) = line.get_mut(length) {
                (*place, length) = (byte, length + 1);
            }
        }
    }
}

/// The addresses in a line of `maps`, if they are private, writable and backed by no file.
fn anonymous(line: &[u8]) -> Option<Range<usize>> {
    let mut fields = str::from_utf8(line).ok()?.split(' ');
    let ((start, end), access, inode) = (fields.next()?.split_once('-')?, fields.next()?, fields.nth(2)?);
    let address = |digits| usize::from_str_radix(digits, 16).ok();
    (access == "rw-p" && inode == "0").then_some(address(start)?..address(end)?)
}
