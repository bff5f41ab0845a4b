//! The machine's time zone, for a host that runs on its user's own machine.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use wasmtime::component::{HasSelf, Linker};

use self::bindings::toolcell::plugin::time_zone::{self, Zone};
use super::Grant;
use crate::store::State;

mod bindings {
    wasmtime::component::bindgen!({ world: "time-zone-imports", imports: { default: async | trappable } });
}

const SYSTEM_ZONE: &str = "/etc/localtime";
/// The most bytes that are read of a zone's file. A real one has a few KiB.
const MAX_TZIF: u64 = 256 << 10;

#[derive(Default)]
pub(super) struct TimeZone;

impl Grant for TimeZone {
    fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
        time_zone::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
    }
}

impl time_zone::Host for State {
    /// The zone is read each time, since a laptop's zone changes while the host runs.
    async fn local(&mut self) -> wasmtime::Result<Option<Zone>> {
        if !self.binding.services.local_time_zone {
            return Ok(None);
        }
        Ok(tokio::task::spawn_blocking(local_zone).await?)
    }
}

/// Follows tzset(3): `TZ` is a name, a rule or a path, perhaps after a colon, and UTC if it is empty.
fn local_zone() -> Option<Zone> {
    let Some(variable) = std::env::var_os("TZ") else { return zone_in_file(Path::new(SYSTEM_ZONE)) };
    let variable = variable.to_string_lossy();
    let named = |name: &str| Some(Zone { name: Some(name.to_owned()), tzif: None });
    match variable.strip_prefix(':').unwrap_or(&variable) {
        "" => None,
        path if path.starts_with('/') => zone_in_file(Path::new(path)).or_else(|| named(path)),
        name => named(name),
    }
}

/// Reads a TZif file. The zone's name is known only from the file's path, or from the path that it links to.
fn zone_in_file(path: &Path) -> Option<Zone> {
    let mut tzif = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_TZIF).read_to_end(&mut tzif)).ok()?;
    let name_in = |path: &Path| Some(path.to_str()?.rsplit_once("zoneinfo/")?.1.to_owned());
    // One link is followed before all are, since the database's own links lead from Oslo to Berlin.
    let name = name_in(path)
        .or_else(|| name_in(&fs::read_link(path).ok()?))
        .or_else(|| name_in(&path.canonicalize().ok()?));
    tzif.starts_with(b"TZif").then_some(Zone { name, tzif: Some(tzif) })
}
