//! Windows limits processes and handles only by memory.

pub fn spare_threads() -> Option<usize> {
    None
}

pub fn spare_descriptors() -> Option<usize> {
    None
}
