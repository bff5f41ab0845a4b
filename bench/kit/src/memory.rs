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

/// Like [`held_kibibytes`], but a page that the process has mapped many times counts once.
pub fn physical_kibibytes(process: u32) -> Result<f64> {
    Ok(kibibytes_in(&format!("/proc/{process}/smaps_rollup"), "\nPss:")? + kibibytes(process, "VmPTE:")?)
}

fn kibibytes(process: u32, name: &str) -> Result<f64> {
    kibibytes_in(&format!("/proc/{process}/status"), name)
}

fn kibibytes_in(file: &str, name: &str) -> Result<f64> {
    let text = fs::read_to_string(file)?;
    let figure = text.split(name).nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok(figure.with_context(|| format!("the kernel tells no {name}"))?.parse()?)
}
