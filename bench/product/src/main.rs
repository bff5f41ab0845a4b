//! The benchmarks and soak tests. `cargo xtask bench` and `cargo xtask soak` build what they need and run them.
//! `docs/performance.md` has the method.

mod compare;
mod edits;
mod load;
mod python;
mod server;
mod workspace;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match arguments.split_first().map(|(name, rest)| (name.as_str(), rest)) {
        Some(("compare", rest)) => compare::run(rest),
        Some((compare::servers::COMMAND, _)) => {
            tokio::runtime::Runtime::new()?.block_on(compare::servers::serve())
        }
        Some((compare::openapi::COMMAND, rest)) => compare::openapi::print_memory(rest),
        Some(("edits", rest)) => edits::run(rest),
        Some(("load", rest)) => load::run(rest),
        Some(("python", rest)) => python::run(rest),
        Some(("server", rest)) => server::run(rest),
        Some(("workspace", rest)) => workspace::run(rest),
        _ => bail!("run this with `cargo xtask bench` or `cargo xtask soak`"),
    }
}
