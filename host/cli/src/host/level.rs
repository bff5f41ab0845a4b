//! Finds plugins' files in the plugin folder, at the level that --tenant and --env name.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use toolcell::Digest;
use toolcell::internal::{Granted, plugin_file};
use toolcell_catalog::internal::{RecordedCall, check_name};

use crate::args::Options;
use crate::host::inspection::Inspection;
use crate::support::disk::read_component;
use crate::support::output::{quoted, say};

/// A level of the plugin folder: its root, a tenant's folder, or an environment's.
pub struct FolderLevel {
    pub root: PathBuf,
    /// The level's ids: none for the root, then the tenant, then the environment.
    pub ids: Vec<String>,
}

impl FolderLevel {
    pub fn of(options: &Options) -> Result<Self> {
        let mut ids = vec![options.tenant.to_string(), options.env.to_string()];
        while ids.pop_if(|last| last == "default").is_some() {}
        Ok(Self { root: std::path::absolute(options.plugin_folder()?)?, ids })
    }

    /// The path of the file `name` at this level, relative to the root.
    pub fn key(&self, name: &str) -> String {
        if self.ids.is_empty() { name.to_owned() } else { format!("tenants/{}/{name}", self.ids.join("/")) }
    }

    /// The path of a plugin's file at this level. A host ignores letter case, so an existing file keeps its spelling.
    pub fn file(&self, name: &str, extension: &str) -> PathBuf {
        let name = format!("{name}.{extension}");
        let path = self.root.join(self.key(&name));
        if !path.exists()
            && let Some(folder) = path.parent()
            && let Ok(entries) = fs::read_dir(folder)
            && let Some(entry) = entries.flatten().find(|entry| entry.file_name().eq_ignore_ascii_case(&name))
        {
            return entry.path();
        }
        path
    }

    /// This level, and each one above it up to the root.
    pub fn upwards(&self) -> impl Iterator<Item = Self> {
        (0..=self.ids.len())
            .rev()
            .map(|depth| Self { root: self.root.clone(), ids: self.ids[..depth].to_vec() })
    }

    /// Finds a plugin's component or document at the nearest level that has it. Returns that level's depth, and the path.
    pub fn find_component(&self, plugin: &str) -> Option<(usize, PathBuf)> {
        self.upwards()
            .flat_map(|level| plugin_file::EXTENSIONS.map(|it| (level.ids.len(), level.file(plugin, it))))
            .find(|(_, path)| path.exists())
    }

    /// Reads the component or document that made a recording, if the folder still has it.
    pub fn recorded_component(&self, call: &RecordedCall) -> Option<Vec<u8>> {
        check_name(&call.plugin).ok()?;
        let files =
            self.upwards().flat_map(|level| plugin_file::EXTENSIONS.map(|it| level.file(&call.plugin, it)));
        files
            .filter_map(|path| read_component(&path).ok())
            .find(|it| Digest::of(it).to_string() == call.digest)
    }

    /// The plugin's grants at this level, and at each level below it.
    pub fn granted(&self, plugin: &str, protected: &[PathBuf]) -> Vec<Granted> {
        Granted::below(&self.root, &self.ids, plugin, protected)
    }

    /// Tells the user which grants a new plugin asks for, and which sidecars already apply to it.
    pub fn describe_grants(&self, name: &str, inspection: &Inspection, options: &Options) {
        say(inspection.summary());
        let sidecars = self.granted(name, &[]).into_iter().map(|it| self.root.join(it.sidecar));
        let sidecars: BTreeSet<_> = sidecars.filter(|it| it.exists()).collect();
        for sidecar in sidecars.iter().take(20) {
            say(format_args!("  What {} already grants applies to it.", sidecar.display()));
        }
        if sidecars.is_empty() && inspection.wants_grants() {
            let folder = options.plugins.iter().map(|it| format!(" --plugins {}", quoted(it.display())));
            let scope = ["tenant", "env"].iter().zip(&self.ids).map(|(flag, id)| format!(" --{flag} {id}"));
            let flags: String = folder.chain(scope).collect();
            say(format_args!("  It was granted nothing. See `toolcell grant {name}{flags} --help`."));
        }
    }
}
