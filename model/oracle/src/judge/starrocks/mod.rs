//! The checks of StarRocks's `inspect_*` functions.

mod dependencies;
