//! The time zone of the user's machine, which only a host on a desktop reports.

use jiff::tz::{self, TimeZone};
use toolcell_sdk::Result;

/// The placeholder name of a zone that is known only by its TZif file.
pub const UNNAMED: &str = "localtime";

#[cfg(target_family = "wasm")]
#[allow(unsafe_code, missing_docs, reason = "glue for the component ABI")]
mod bindings {
    wit_bindgen::generate!({ path: "../../../wit", world: "time-zone-imports" });
}

/// The machine's zone, or UTC if the host reports none.
pub fn zone() -> Result<TimeZone> {
    let Some((name, tzif)) = ask_host() else { return Ok(TimeZone::UTC) };
    let name = name.unwrap_or_default();
    let found = tz::db()
        .get(name.strip_prefix("posix/").unwrap_or(&name))
        .ok()
        .filter(|zone| !zone.is_unknown())
        .or_else(|| TimeZone::tzif(UNNAMED, &tzif?).ok())
        .or_else(|| TimeZone::posix(&name).ok());
    Ok(found.ok_or_else(|| {
        format!(
            "this machine's time zone '{name:.80}' is not known; name a zone in the call, or have the operator \
             mend TZ or set timezone under [config]"
        )
    })?)
}

#[cfg(target_family = "wasm")]
fn ask_host() -> Option<(Option<String>, Option<Vec<u8>>)> {
    bindings::toolcell::plugin::time_zone::local().map(|zone| (zone.name, zone.tzif))
}

#[cfg(not(target_family = "wasm"))]
fn ask_host() -> Option<(Option<String>, Option<Vec<u8>>)> {
    None
}
