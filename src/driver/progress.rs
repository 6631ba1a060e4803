//! The result type of the driver.

use crate::model::Abandoned;

/// The result of a part of a trial, which may have to stop short.
pub type Progress<T = ()> = Result<T, Abandoned>;
