//! The functions of WASI preview 1, with the memory that each of their parameters points to.

use wasm_encoder::ValType;

use self::Parameter::{Bytes, Counted, I32, I64, Out, ReadInto, WriteFrom};

pub(crate) struct Signature {
    pub name: &'static str,
    pub(super) parameters: &'static [Parameter],
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Its parameters say all that it reads and writes.
    Plain,
    /// It writes a list of pointers and the strings that they point to, whose sizes the named function gives.
    Strings(&'static str),
    Exit,
    /// It fails with `ENOTSUP`, where the adapter would trap.
    Unsupported,
}

/// One core parameter.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Parameter {
    I32,
    I64,
    /// A pointer to a result of this many bytes.
    Out(u32),
    /// A pointer to bytes that are only read. The next parameter is their length.
    Bytes,
    /// A pointer to items that may be read and written: their size, and the index of the parameter that counts them.
    Counted(u32, u32),
    /// A pointer to a list of buffers that are written out. The next parameter counts them.
    WriteFrom,
    /// Likewise for buffers that are filled. The last parameter receives the number of bytes.
    ReadInto,
}

const fn plain(name: &'static str, parameters: &'static [Parameter]) -> Signature {
    Signature { name, parameters, kind: Kind::Plain }
}

const fn special(name: &'static str, parameters: &'static [Parameter], kind: Kind) -> Signature {
    Signature { name, parameters, kind }
}

pub(super) static ALL: &[Signature] = &[
    special("args_get", &[I32, I32], Kind::Strings("args_sizes_get")),
    plain("args_sizes_get", &[Out(4), Out(4)]),
    plain("clock_res_get", &[I32, Out(8)]),
    plain("clock_time_get", &[I32, I64, Out(8)]),
    special("environ_get", &[I32, I32], Kind::Strings("environ_sizes_get")),
    plain("environ_sizes_get", &[Out(4), Out(4)]),
    plain("fd_advise", &[I32, I64, I64, I32]),
    plain("fd_allocate", &[I32, I64, I64]),
    plain("fd_close", &[I32]),
    plain("fd_datasync", &[I32]),
    plain("fd_fdstat_get", &[I32, Out(24)]),
    plain("fd_fdstat_set_flags", &[I32, I32]),
    plain("fd_fdstat_set_rights", &[I32, I64, I64]),
    plain("fd_filestat_get", &[I32, Out(64)]),
    plain("fd_filestat_set_size", &[I32, I64]),
    plain("fd_filestat_set_times", &[I32, I64, I64, I32]),
    plain("fd_pread", &[I32, ReadInto, I32, I64, Out(4)]),
    plain("fd_prestat_dir_name", &[I32, Counted(1, 2), I32]),
    plain("fd_prestat_get", &[I32, Out(8)]),
    plain("fd_pwrite", &[I32, WriteFrom, I32, I64, Out(4)]),
    plain("fd_read", &[I32, ReadInto, I32, Out(4)]),
    plain("fd_readdir", &[I32, Counted(1, 2), I32, I64, Out(4)]),
    plain("fd_renumber", &[I32, I32]),
    plain("fd_seek", &[I32, I64, I32, Out(8)]),
    plain("fd_sync", &[I32]),
    plain("fd_tell", &[I32, Out(8)]),
    plain("fd_write", &[I32, WriteFrom, I32, Out(4)]),
    plain("path_create_directory", &[I32, Bytes, I32]),
    plain("path_filestat_get", &[I32, I32, Bytes, I32, Out(64)]),
    plain("path_filestat_set_times", &[I32, I32, Bytes, I32, I64, I64, I32]),
    plain("path_link", &[I32, I32, Bytes, I32, I32, Bytes, I32]),
    plain("path_open", &[I32, I32, Bytes, I32, I32, I64, I64, I32, Out(4)]),
    plain("path_readlink", &[I32, Bytes, I32, Counted(1, 4), I32, Out(4)]),
    plain("path_remove_directory", &[I32, Bytes, I32]),
    plain("path_rename", &[I32, Bytes, I32, I32, Bytes, I32]),
    plain("path_symlink", &[Bytes, I32, I32, Bytes, I32]),
    plain("path_unlink_file", &[I32, Bytes, I32]),
    plain("poll_oneoff", &[Counted(48, 2), Counted(32, 2), I32, Out(4)]),
    special("proc_exit", &[I32], Kind::Exit),
    special("proc_raise", &[I32], Kind::Unsupported),
    plain("random_get", &[Counted(1, 1), I32]),
    plain("sched_yield", &[]),
    special("sock_accept", &[I32; 3], Kind::Unsupported),
    special("sock_recv", &[I32; 6], Kind::Unsupported),
    special("sock_send", &[I32; 5], Kind::Unsupported),
    special("sock_shutdown", &[I32; 2], Kind::Unsupported),
];

pub(super) fn find(name: &str) -> Option<&'static Signature> {
    ALL.iter().find(|signature| signature.name == name)
}

/// The index of a signature in [`ALL`].
pub(super) fn position(signature: &Signature) -> u32 {
    ALL.iter().take_while(|other| other.name != signature.name).count() as u32
}

impl Signature {
    pub(super) fn value_types(&self) -> Vec<ValType> {
        self.parameters.iter().map(|it| if *it == I64 { ValType::I64 } else { ValType::I32 }).collect()
    }
}
