//! Sets the linker's flags for an addon. One keeps it loaded after a worker thread ends, since its own threads go on.

fn main() {
    napi_build::setup();
}
