//! Has the linker send QuickJS's calls for the time and for entropy to `src/snapshot.rs`.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_FAMILY").is_ok_and(|family| family.contains("wasm")) {
        for function in ["clock_gettime", "gettimeofday", "getentropy"] {
            println!("cargo::rustc-link-arg=--wrap={function}");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}
