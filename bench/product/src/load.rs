//! Puts a server under load: of many tenants, of a noisy one, or of being killed.

mod kills;
mod node;
mod noisy;
mod scripts;
mod sizing;
mod soak;

use std::time::Duration;

use anyhow::{Result, bail};

use self::node::Rig;
use self::soak::Length;

const USAGE: &str = "run this with `cargo xtask soak` or `cargo xtask bench sizing`";

#[tokio::main(flavor = "current_thread")]
pub async fn run(arguments: &[String]) -> Result<()> {
    #[allow(deprecated, reason = "as in the sandbox's `tls`")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let [toolcell, fixtures, plugins, postgres, work @ ..] = arguments else { bail!(USAGE) };
    let rig = |database| Rig::new(toolcell, fixtures, plugins, database);
    match &Vec::from_iter(work.iter().map(String::as_str))[..] {
        ["sizing"] => sizing::run(&rig(postgres)?).await,
        ["noisy", ..] => noisy::run(&rig(postgres)?, &work[1..]).await,
        ["minutes", minutes] => {
            let span = Duration::try_from_secs_f64(minutes.parse::<f64>()? * 60.0)?;
            soak::run(&rig(postgres)?, Length::Time(span)).await
        }
        ["calls", calls] => soak::run(&rig(postgres)?, Length::Calls(calls.parse()?)).await,
        ["kills", kills] => kills::run(&rig("sqlite:data/toolcell.db")?, kills.parse()?).await,
        _ => bail!(USAGE),
    }
}
