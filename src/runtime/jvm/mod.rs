//! The JVM's threads and jars. Its stack traces are read in `managed`, with those of .NET.

pub(super) mod jars;
pub(super) mod threads;
