//! Tells a server's runtime, SDK and package from the files that its process uses. Nothing is run.

use super::{go, javascript, jvm, python, rust};
use crate::model::{Language, Software};
use crate::sys::activity::Program;

pub fn software(language: Language, program: &Program) -> Software {
    match language {
        Language::Python => python::packages::software(program),
        Language::TypeScript => javascript::packages::software(program),
        Language::Go => go::build_info::software(program),
        Language::Java => jvm::jars::software(program),
        Language::Rust => rust::software(program),
    }
}
