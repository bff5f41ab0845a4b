//! Picks the detectors of a stream.

use super::{Detector, GuardOptions};
use crate::call::{Catalog, CatalogExt};
use crate::model::text::{clip, one_line};
use crate::model::{Error, ErrorKind, Result};

/// The name of the detector that checks every stream.
pub const STREAM_GUARD: &str = "stream-guard";

/// Returns a stream's detectors in order. A format that the guard lacks is parsed by a detector that has it, in
/// front of the guard. So a new plugin can add a format, but can neither take over a known one nor get a call past
/// the guard's checks.
pub(super) async fn choose<'a>(
    catalog: &'a Catalog,
    options: &GuardOptions,
) -> Result<Vec<&'a dyn Detector>> {
    let (guard, mut chain) = (named(catalog, STREAM_GUARD)?, Vec::new());
    if let Some(format) = options.format_name() {
        chain.extend(other_parser(catalog, guard, format).await?);
    }
    chain.push(guard);
    for name in &options.further {
        chain.push(named(catalog, name)?);
    }
    Ok(chain)
}

async fn other_parser<'a>(
    catalog: &'a Catalog,
    guard: &dyn Detector,
    format: &str,
) -> Result<Option<&'a dyn Detector>> {
    let mut known = guard.formats().await?.to_vec();
    if known.is_empty() || known.iter().any(|it| it == format) {
        return Ok(None);
    }
    for detector in catalog.detectors().filter(|it| !is_named(it.name(), STREAM_GUARD)) {
        let formats = detector.formats().await?;
        if formats.iter().any(|it| it == format) {
            return Ok(Some(detector));
        }
        known.extend_from_slice(formats);
    }
    let (format, known) = (one_line(&clip(format, 128)), known.join(", "));
    let error = Error::invalid(format!("unknown format '{format}'. The formats are {known}"));
    Err(error.with_field("/format", "is unknown"))
}

fn named<'a>(catalog: &'a Catalog, name: &str) -> Result<&'a dyn Detector> {
    catalog.detectors().find(|it| is_named(it.name(), name)).ok_or_else(|| {
        let mut errors = catalog.whole().diagnostics().iter().filter(|it| it.is_error());
        let name = one_line(&clip(name, 128));
        let message = match errors.find(|it| it.plugin.as_ref().is_some_and(|it| is_named(it, &name))) {
            Some(cause) => format!("the detector '{name}' has an error: {}", cause.message),
            None => format!("there is no detector '{name}'. Put {name}.wasm in the plugin folder."),
        };
        Error::new(ErrorKind::Unavailable, message)
    })
}

/// Compares names with `_` and `-` treated alike, since Cargo writes `stream_guard.wasm`.
fn is_named(own: &str, wanted: &str) -> bool {
    own.replace('_', "-").eq_ignore_ascii_case(&wanted.replace('_', "-"))
}
