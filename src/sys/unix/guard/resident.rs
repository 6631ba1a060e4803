//! Releases the code that only start-up needed, which is most of the front's resident memory.
//!
//! The pages stay in the page cache, from which the kernel can then drop those that the keeper does not use.

/// Unmaps the pages of this executable's code. The kernel maps a page again when it is next run.
pub fn release_code() {
    let own = release_code as fn() as usize;
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    if let Some(code) = maps.lines().filter_map(code_from_a_file).find(|code| code.contains(&own)) {
        // SAFETY: the pages are read-only and come from a file, so they come back as they were.
        unsafe { libc::madvise(code.start as *mut libc::c_void, code.len(), libc::MADV_DONTNEED) };
    }
}

/// The addresses in a line of `maps`. Code that has no file, as in a packed executable, would come back as zeros.
fn code_from_a_file(line: &str) -> Option<std::ops::Range<usize>> {
    let [addresses, "r-xp", _offset, _device, inode, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (start, end) = addresses.split_once('-').filter(|_| inode != "0")?;
    Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_that_a_file_can_restore_is_released() {
        assert_eq!(code_from_a_file("1000-3000 r-xp 00001000 fe:00 77   /bin/half close"), Some(0x1000..0x3000));
        assert_eq!(code_from_a_file("1000-3000 r-xp 00000000 00:00 0"), None);
        assert_eq!(code_from_a_file("1000-3000 r--p 00001000 fe:00 77   /bin/halfclose"), None);
        assert_eq!(code_from_a_file("1000-3000 rwxp 00001000 fe:00 77   /bin/halfclose"), None);
    }
}
