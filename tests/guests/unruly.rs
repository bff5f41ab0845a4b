//! A plugin on the SDK that uses all of its context, and misbehaves when asked to.

mod misbehave;

use std::net::TcpStream;
use std::sync::Mutex;
use std::time::Duration;

use toolcell_sdk::{Context, Error, Result, Value, json, plugin};

static NOTES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A type whose schema needs `$ref`.
#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Tree {
    children: Vec<Tree>,
}

#[plugin]
mod unruly {
    /// Gives its value back.
    #[tool(read_only, idempotent)]
    fn echo(value: Value) -> Value {
        value
    }

    /// Keeps a note in memory, waits, misbehaves, and gives all notes of this instance.
    #[tool(destructive)]
    fn note(context: &Context, text: String, wait_ms: Option<u64>, then: Option<String>) -> Vec<String> {
        NOTES.lock().unwrap().push(text);
        context.progress(0.0, None, Some("noted"));
        if let Some(wait_ms) = wait_ms {
            std::thread::sleep(Duration::from_millis(wait_ms));
        }
        misbehave::misbehave(&then.unwrap_or_default());
        NOTES.lock().unwrap().clone()
    }

    /// Grows its memory, and looks through all of it for a text that is given backwards.
    #[tool]
    fn scavenge(backwards: &str) -> bool {
        #[cfg(target_family = "wasm")]
        std::arch::wasm32::memory_grow(0, 64);
        scan_memory(backwards.as_bytes())
    }

    /// Holds on to memory.
    #[tool]
    fn hold(mebibytes: usize) -> usize {
        std::hint::black_box(Vec::<u8>::with_capacity(mebibytes << 20)).leak().len()
    }

    /// Gives a text of this length, and attaches as many bytes.
    #[tool]
    fn flood(context: &Context, text: usize, attached: Option<usize>) -> String {
        if let Some(bytes) = attached {
            context.attach("application/octet-stream", vec![0; bytes]);
        }
        "x".repeat(text)
    }

    /// Writes lines to the log, standard output and standard error.
    #[tool]
    fn chatter(context: &Context, line: &str, times: u32) -> u32 {
        for _ in 0..times {
            context.info(format!("logged {line}"));
            println!("printed {line}");
            eprintln!("complained {line}");
        }
        times
    }

    /// Tells what the context says.
    #[tool]
    fn whoami(context: &Context) -> Result<Value> {
        let secrets: Vec<_> = ["a", "b", "c"].into_iter().filter(|name| context.has_secret(name)).collect();
        let settings: Value = context.settings()?;
        Ok(
            json!({"tenant": context.tenant(), "env": context.environment(), "settings": settings, "secrets": secrets}),
        )
    }

    /// Tries a file, a server and the environment.
    #[tool]
    fn snoop(path: &str, address: &str) -> Value {
        json!({
            "read": std::fs::read(path).is_ok(),
            "wrote": std::fs::write(path, "mine").is_ok(),
            "listed": std::fs::read_dir("/").is_ok() || std::fs::read_dir(".").is_ok(),
            "connected": TcpStream::connect(address).is_ok(),
            "variables": std::env::vars().count(),
            "arguments": std::env::args().count(),
        })
    }

    /// Calls another tool, and gives its result or its error.
    #[tool]
    fn relay(context: &Context, tool: &str, arguments: Value) -> Value {
        context
            .call(tool, arguments)
            .unwrap_or_else(|error| json!({"kind": error.kind(), "error": error.message()}))
    }

    /// Counts to `before`, calls itself with `inner`, and counts to `after`.
    #[tool]
    fn burn(context: &Context, before: u32, inner: Option<Value>, after: u32) -> Result<()> {
        let count = |to| (0..to).for_each(|step: u32| _ = std::hint::black_box(step));
        count(before);
        if let Some(inner) = inner {
            context.call::<Value>("unruly__burn", inner)?;
        }
        count(after);
        Ok(())
    }

    /// Says no.
    #[tool]
    fn refuse(field: Option<String>) -> Result<()> {
        let error = Error::new("not today").with_retry_after(Duration::from_millis(1500));
        match field {
            Some(pointer) => Err(error.field(pointer, "is unlucky")),
            None => Err(error),
        }
    }

    /// Reports each step as progress.
    #[tool]
    fn steps(context: &Context, steps: &[f64]) -> usize {
        steps.iter().for_each(|&step| context.progress(step, Some(100.0), Some(&format!("step {step}"))));
        steps.len()
    }

    /// Gives a forest, and attaches an image, a sound and a document.
    #[tool]
    fn draw(context: &Context) -> Vec<Tree> {
        context.attach("image/png", *b"\x89PNG");
        context.attach("audio/wav", *b"RIFF");
        context.attach("application/pdf", *b"%PDF");
        vec![Tree { children: vec![Tree { children: Vec::new() }] }]
    }
}

#[cfg(target_family = "wasm")]
#[expect(unsafe_code, reason = "it reads all of linear memory, as a hostile guest could")]
fn scan_memory(backwards: &[u8]) -> bool {
    // SAFETY: in WebAssembly, every address below the size of the memory can be read.
    let byte = |address: usize| unsafe { std::ptr::with_exposed_provenance::<u8>(address).read_volatile() };
    let end = (std::arch::wasm32::memory_size(0) << 16) - backwards.len();
    (1..end)
        .any(|start| backwards.iter().rev().zip(start..).all(|(&wanted, address)| byte(address) == wanted))
}

#[cfg(not(target_family = "wasm"))]
fn scan_memory(_: &[u8]) -> bool {
    unimplemented!("only WebAssembly has a linear memory")
}
