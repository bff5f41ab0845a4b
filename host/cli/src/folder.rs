//! Commands that change the plugin folder, at the level of --tenant and --env.

mod add;
mod grant;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use toolcell::internal::Granted;

pub use self::add::add;
pub use self::grant::grant;
use crate::args::Options;
use crate::inspection::Inspection;
use crate::output::{quoted, say};

/// The root, a tenant's folder or an environment's.
pub struct Level {
    pub root: PathBuf,
    /// Nothing, or a tenant, or that and an environment.
    pub address: Vec<String>,
}

impl Level {
    pub fn of(options: &Options) -> Result<Self> {
        let mut address = vec![options.tenant.to_string(), options.env.to_string()];
        while address.pop_if(|last| last == "default").is_some() {}
        Ok(Self { root: std::path::absolute(options.plugin_folder()?)?, address })
    }

    /// The path from the root of what is called `name` here.
    pub fn key(&self, name: &str) -> String {
        if self.address.is_empty() {
            name.to_owned()
        } else {
            format!("tenants/{}/{name}", self.address.join("/"))
        }
    }

    /// A host ignores letter case, so a file that is there keeps its own.
    pub fn file(&self, name: &str, extension: &str) -> PathBuf {
        let name = format!("{name}.{extension}");
        let path = self.root.join(self.key(&name));
        let namesake = |folder: &Path| {
            fs::read_dir(folder).ok()?.flatten().find(|entry| entry.file_name().eq_ignore_ascii_case(&name))
        };
        path.parent().filter(|_| !path.exists()).and_then(namesake).map_or(path, |entry| entry.path())
    }

    /// From this one up to the root.
    pub fn upwards(&self) -> impl Iterator<Item = Self> {
        (0..=self.address.len())
            .rev()
            .map(|depth| Self { root: self.root.clone(), address: self.address[..depth].to_vec() })
    }

    /// The component that is seen from here, and its depth.
    pub fn home_of(&self, plugin: &str) -> Option<(usize, PathBuf)> {
        self.upwards()
            .map(|level| (level.address.len(), level.file(plugin, "wasm")))
            .find(|(_, path)| path.exists())
    }

    /// What the plugin has here, and in each folder below.
    pub fn granted(&self, plugin: &str, protected: &[PathBuf]) -> Vec<Granted> {
        Granted::below(&self.root, &self.address, plugin, protected)
    }

    /// Says what a new plugin asks for, and what it has.
    pub fn introduce(&self, name: &str, inspection: &Inspection, options: &Options) {
        say(inspection.summary());
        let sidecars = self.granted(name, &[]).into_iter().map(|it| self.root.join(it.sidecar));
        let sidecars: BTreeSet<_> = sidecars.filter(|it| it.exists()).collect();
        for sidecar in sidecars.iter().take(20) {
            say(format_args!("  What {} already grants applies to it.", sidecar.display()));
        }
        if sidecars.is_empty() && inspection.wants_grants() {
            let folder = options.plugins.iter().map(|it| format!(" --plugins {}", quoted(it.display())));
            let scope =
                ["tenant", "env"].iter().zip(&self.address).map(|(flag, id)| format!(" --{flag} {id}"));
            let flags: String = folder.chain(scope).collect();
            say(format_args!("  It was granted nothing. See `toolcell grant {name}{flags} --help`."));
        }
    }
}
