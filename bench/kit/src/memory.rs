//! Asks the kernel how much memory a process has needed.

use std::fs;

use anyhow::{Context, Result};

pub fn peak_resident_mebibytes(process: u32) -> Result<f64> {
    Ok(kibibytes(process, "VmHWM:")? / 1024.0)
}

/// The memory that the kernel can neither share with another process nor read from a file again.
pub fn anonymous_mebibytes(process: u32) -> Result<f64> {
    Ok(kibibytes(process, "RssAnon:")? / 1024.0)
}

/// The memory that a process holds now, with its page tables.
pub fn held_kibibytes(process: u32) -> Result<f64> {
    Ok(kibibytes(process, "VmRSS:")? + kibibytes(process, "VmPTE:")?)
}

fn kibibytes(process: u32, name: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let figure = status.split(name).nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok(figure.with_context(|| format!("the kernel tells no {name}"))?.parse()?)
}
