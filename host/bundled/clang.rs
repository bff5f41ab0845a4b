//! Finds a C compiler for WASI, which QuickJS needs. The build script and `cargo xtask` share this file, so that both
//! build with the same variables and neither undoes the other's work.

use std::env;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// The variable with which wasi-sdk's own instructions name its folder.
pub const SDK_VARIABLE: &str = "WASI_SDK_PATH";
/// Where Debian, Arch and Homebrew put WASI's headers.
const SYSROOTS: [&str; 4] =
    ["/usr", "/usr/share/wasi-sysroot", "/opt/homebrew/share/wasi-sysroot", "/usr/local/share/wasi-sysroot"];

/// Returns the variables with which cargo can build QuickJS, or `None` if this machine has no compiler that works.
pub fn variables() -> Option<[(&'static str, String); 4]> {
    let sdk = PathBuf::from(env::var_os(SDK_VARIABLE).unwrap_or("/opt/wasi-sdk".into()));
    let sysroots = [sdk.join("share/wasi-sysroot")].into_iter().chain(SYSROOTS.map(PathBuf::from));
    let mut headers =
        sysroots.flat_map(|it| ["wasm32-wasip2", "wasm32-wasi"].map(|name| it.join("include").join(name)));
    let headers = headers.find(|folder| folder.join("stdlib.h").is_file())?.display().to_string();
    let own = [
        sdk.join("bin/clang"),
        "/opt/homebrew/opt/llvm/bin/clang".into(),
        "/usr/local/opt/llvm/bin/clang".into(),
    ]
    .map(|it| it.display().to_string());
    let mut compilers =
        own.into_iter().chain((14..30).rev().map(|it| format!("clang-{it}"))).chain(["clang".to_owned()]);
    let clang = compilers.find(|clang| compiles(clang, &headers))?;
    // Apple's `ar` drops WebAssembly objects, and GNU's does not.
    let llvm_ar = clang.rsplit_once("clang").map(|(before, after)| format!("{before}llvm-ar{after}"));
    let archiver =
        llvm_ar.filter(|it| Command::new(it).arg("--version").output().is_ok()).unwrap_or("ar".to_owned());
    Some([
        // Otherwise rquickjs downloads a compiler.
        ("RQUICKJS_SYS_NO_WASI_SDK", "1".to_owned()),
        ("CC_wasm32_wasip2", clang),
        ("AR_wasm32_wasip2", archiver),
        ("CFLAGS_wasm32_wasip2", format!("--target=wasm32-wasi -mbulk-memory -isystem {headers}")),
    ])
}

fn compiles(clang: &str, headers: &str) -> bool {
    let mut command = Command::new(clang);
    command.args(["--target=wasm32-wasi", "-isystem", headers, "-S", "-o", "-", "-x", "c", "-"]);
    let Ok(mut child) = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    else {
        return false;
    };
    let _ =
        child.stdin.take().map(|mut input| input.write_all(b"#include <stdlib.h>\n#include <stdatomic.h>\n"));
    child.wait().is_ok_and(|status| status.success())
}
