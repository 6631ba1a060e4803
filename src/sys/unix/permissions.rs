//! File permissions.

use std::fs::{self, Permissions};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// Lets the owner list and empty a folder, if that is possible.
pub fn make_writable(folder: &Path) {
    let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
}

/// Keeps a file that these options create from other users.
pub fn for_its_owner(options: &mut fs::OpenOptions) -> &mut fs::OpenOptions {
    options.mode(0o600)
}
