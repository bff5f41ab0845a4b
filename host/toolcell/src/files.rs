//! Reading the files that operators write.

pub(crate) mod read;
pub(crate) mod table;
