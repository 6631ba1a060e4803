//! Node's compile cache, which spares a start the compiling of modules that an earlier start has loaded.

use crate::model::Software;
use std::path::PathBuf;

pub const VARIABLE: &str = "NODE_COMPILE_CACHE";
/// A user who has set one of these has chosen for themselves. A cache would make coverage less exact.
const USERS_OWN: [&str; 3] = [VARIABLE, "NODE_DISABLE_COMPILE_CACHE", "NODE_V8_COVERAGE"];
const FIRST_MAJOR_VERSION: u32 = 22;

/// `variable` gives a value from the server's environment.
pub fn is_usable(software: &Software, variable: impl Fn(&str) -> Option<String>) -> bool {
    let node = software.runtime.as_ref().filter(|runtime| runtime.name.eq_ignore_ascii_case("node"));
    node.and_then(|node| node.major()) >= Some(FIRST_MAJOR_VERSION)
        && USERS_OWN.into_iter().all(|it| variable(it).is_none())
}

/// Where a private copy can fill one. The name begins as Node's own does, so it is not taken for the server's data.
pub fn folder() -> PathBuf {
    crate::sys::files::resolved(&std::env::temp_dir()).join("node-compile-cache-of-halfclose")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Package;

    #[test]
    fn only_a_node_that_has_a_cache_and_no_setting_of_the_users_gets_one() {
        let on = |name, version| Software { runtime: Some(Package::new(name, Some(version))), ..Software::default() };
        assert!(is_usable(&on("node", "22.3.0"), |_| None));
        assert!(!is_usable(&on("node", "20.20.2"), |_| None) && !is_usable(&on("bun", "22.0.0"), |_| None));
        assert!(!is_usable(&on("node", "24.0.0"), |name| (name == VARIABLE).then(|| "/own".into())));
    }
}
