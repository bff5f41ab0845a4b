//! A plugin that uses up host resources that a guest's fuel and memory limits do not count, such as handles and disk.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{Seek, SeekFrom, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use toolcell_sdk::{Context, Result, plugin};

static CALLS: AtomicU64 = AtomicU64::new(0);

#[plugin]
mod greedy {
    /// Counts this instance's calls of it.
    #[tool]
    fn count() -> u64 {
        CALLS.fetch_add(1, Relaxed) + 1
    }

    /// Fills its memory, or copies one half of it over the other, in one instruction each time and for ever.
    #[tool]
    fn churn(context: &Context, mebibytes: usize, copies: bool) {
        let mut memory = vec![0_u8; mebibytes << 20];
        context.progress(0.0, None, None);
        loop {
            match copies {
                true => memory.copy_within(..mebibytes << 19, mebibytes << 19),
                false => memory.fill(black_box(7)),
            }
            black_box(&mut memory);
        }
    }

    /// Opens a file many times, reports progress, and waits with all of them open.
    #[tool]
    fn open(context: &Context, path: &str, times: usize, wait_ms: u64) -> Result<usize> {
        let files = (0..times).map(|_| File::open(path)).collect::<Result<Vec<_>, _>>()?;
        context.progress(0.0, None, None);
        std::thread::sleep(Duration::from_millis(wait_ms));
        Ok(files.len())
    }

    /// Begins many listings of a folder, waits, and gives the number of entries in the first.
    #[tool]
    fn list(path: &str, times: usize, wait_ms: u64) -> Result<usize> {
        let mut listings = Vec::new();
        for _ in 0..times {
            let mut listing = fs::read_dir(path)?.peekable();
            listing.peek();
            listings.push(listing);
        }
        std::thread::sleep(Duration::from_millis(wait_ms));
        Ok(listings.into_iter().next().into_iter().flatten().collect::<Result<Vec<_>, _>>()?.len())
    }

    /// Gives the length of a file's content.
    #[tool]
    fn read(path: &str) -> Result<usize> {
        Ok(fs::read(path)?.len())
    }

    /// Writes to a file at an offset, or else at its end.
    #[tool]
    fn write(path: &str, kibibytes: usize, offset: Option<u64>) -> Result<()> {
        let mut file = File::options().create(true).write(true).append(offset.is_none()).open(path)?;
        if let Some(offset) = offset {
            file.seek(SeekFrom::Start(offset))?;
        }
        Ok((0..kibibytes.div_ceil(4)).try_for_each(|_| file.write_all(&[b'x'; 4096]))?)
    }

    /// Fills files that it has deleted, and keeps them open.
    #[tool]
    fn hide(path: &str, files: usize, kibibytes: usize) -> Result<()> {
        let mut open = Vec::new();
        for _ in 0..files {
            let mut file = File::create(path)?;
            fs::remove_file(path)?;
            file.write_all(&vec![0; kibibytes << 10])?;
            open.push(file);
        }
        Ok(())
    }

    /// Does `resize`, `folders`, `link`, `rename` or `remove`. `number` is a length or a count.
    #[tool]
    fn change(how: &str, path: &str, to: Option<String>, number: Option<u64>) -> Result<()> {
        let to = to.unwrap_or_default();
        let number = number.unwrap_or_default();
        Ok(match how {
            "resize" => File::create(path)?.set_len(number),
            "folders" => (0..number).try_for_each(|index| fs::create_dir_all(format!("{path}/{index}"))),
            "link" => fs::hard_link(path, to),
            "rename" => fs::rename(path, to),
            _ => fs::remove_file(path),
        }?)
    }
}
