//! Each form in which a report is read.

pub mod figures;
pub mod files;
#[cfg(feature = "folder")]
pub mod folder;
#[cfg(feature = "folder")]
pub mod html;
pub mod json;
#[cfg(feature = "folder")]
pub mod junit;
pub mod markdown;
pub mod terminal;
pub mod wording;
