//! The folders that an entry grants: its `dirs`, its `cwd`, and those that its arguments name.

use std::path::{Component, Path, PathBuf};

use toolcell_catalog::internal::{ResolvedPath, user_folder};
use toolcell_catalog::{DirGrant, PluginSettings};
use toolcell_confine::{Access, Grant};

use super::bounds::{Bounds, is_of_kernel, overlaps_system};
use super::program::{code_arguments, is_package, is_script, runs_code_in};
use crate::config::sidecar::expand_home;
use crate::config::template;
use crate::offer::levels::DEFAULT;
use crate::sources::folder::servers::{DirEntry, Server};
use crate::sources::upstream::connection::ConnectionState;

#[derive(Default)]
pub(super) struct Folders {
    pub grants: Vec<Grant>,
    /// Sentences about what is named and not granted.
    pub notes: Vec<String>,
    /// The other paths that the arguments name, which may be code.
    pub files: Vec<PathBuf>,
    /// Whether the `cwd` has the server's code in it, and so is granted as a package is.
    pub is_cwd_code: bool,
}

impl Folders {
    /// Also tells `bounds` what is writable, and expands a `~` in the arguments, since the server's home is another.
    pub fn of(
        state: &ConnectionState,
        server: &mut Server,
        cwd: &Path,
        program: &Path,
        bounds: &mut Bounds,
    ) -> Result<Self, String> {
        let mut found = Self::default();
        for entry in &server.dirs {
            found.add_dir(state, entry, bounds)?;
        }
        note_scoped_settings(&state.server, server, bounds);
        let (mut named, code_arguments) = (Vec::new(), code_arguments(program, &server.args));
        let has_cwd = !bounds.is_writable(ResolvedPath::of(cwd).end());
        for (index, (argument, written)) in server.args.iter_mut().zip(&state.server.args).enumerate() {
            let start = argument.find('=').filter(|_| argument.starts_with('-')).map_or(0, |at| at + 1);
            if let Some(path) =
                expand_home(&argument[start..]).ok().filter(|it| it.is_absolute() && it.exists())
            {
                argument.replace_range(start.., &path.to_string_lossy());
            }
            let value = &argument[start..];
            let path = cwd.join(value);
            if value.is_empty() || !(has_cwd || Path::new(value).is_absolute()) {
                continue;
            }
            bounds.note_if_path(written, &path);
            if path.is_dir() && !code_arguments.contains(&index) {
                named.push(path);
            } else if path.exists() {
                found.files.push(path);
            }
        }
        if has_cwd {
            bounds.note_scoped(state.server.cwd.as_deref().unwrap_or_default(), cwd);
            let resolved = ResolvedPath::of(cwd);
            let scripts = found.files.iter().filter(|it| it.is_dir() || is_script(it));
            let mut code = scripts.map(PathBuf::as_path).chain([program]);
            found.is_cwd_code = resolved.end() == ResolvedPath::of(&server.folder).end()
                || runs_code_in(cwd, program, &server.args)
                || code.any(|it| ResolvedPath::of(it).passes_through(&resolved));
            named.extend((!found.is_cwd_code).then(|| cwd.to_owned()));
        }

        // An entry of `dirs` decides for what lies in it, and so can make a named folder read-only.
        let is_in = |path: &Path, dir: &Grant| {
            ResolvedPath::of(path).end().starts_with(ResolvedPath::of(&dir.path).end())
                || dir.at.as_ref().is_some_and(|guest| path.starts_with(guest))
        };
        named.retain(|path| !found.grants.iter().any(|dir| is_in(path, dir)));
        named.into_iter().for_each(|path| found.add_named(path, bounds));

        let writable = found.grants.iter().filter(|it| it.access == Access::Write);
        bounds.writable.extend(writable.map(|it| ResolvedPath::of(&it.path)));
        let is_redirected = |grant: &mut Grant| bounds.is_redirected(&ResolvedPath::of(&grant.path));
        for Grant { path, .. } in found.grants.extract_if(.., is_redirected) {
            let why = "a link in a folder that a server can write leads there. Name the link's target";
            found.notes.push(format!("it is not granted {}, since {why}.", path.display()));
        }
        Ok(found)
    }

    fn add_dir(
        &mut self,
        state: &ConnectionState,
        entry: &DirEntry,
        bounds: &mut Bounds,
    ) -> Result<(), String> {
        let ConnectionState { server, scope, user, .. } = state;
        let dir = entry.with_host(&entry.host).map_err(|why| format!("its `dirs` {why}"))?;
        let name = if entry.has_guest() { &dir.guest } else { &entry.host };
        let is_shared = dir.shared || (!dir.write && dir.per_user.is_none()) || dir.host.contains("{tenant}");
        let filled = match server.is_for_all_tenants && !is_shared && scope.tenant().as_str() != DEFAULT {
            true => Err(r#"is set at the root, and so for tenant `default` alone. Put {tenant} in it, or say "shared": true in it."#.to_owned()),
            false => template::fill(&dir.host, scope),
        };
        let mut host = match filled {
            Ok(host) => server.folder.join(host),
            Err(why) => {
                self.notes.push(format!("its folder {name} {why}"));
                return Ok(());
            }
        };
        let (mut settings, mut grant) = (PluginSettings::default(), DirGrant::new(&host, name));
        grant.write = dir.write;
        settings.dirs.push(grant);
        if let Some(why) = bounds.protected().refusals(&settings, &[]).first() {
            return Err(why.trim_end_matches('.').to_owned());
        }
        if let Some(own) = &dir.per_user {
            host.push(own.replace("{user}", &user_folder(user.as_deref())));
        }
        bounds.note_scoped(&entry.host, &host);
        if dir.write && !bounds.is_redirected(&ResolvedPath::of(&host)) {
            std::fs::create_dir_all(&host)
                .map_err(|error| format!("its folder {name} cannot be made: {error}"))?;
        } else if !host.exists() && dir.per_user.is_none() {
            self.notes.push(format!("its folder {name} does not exist."));
        }
        let at = Some(PathBuf::from(&dir.guest)).filter(|guest| entry.has_guest() && *guest != host);
        if let Some(guest) = &at
            && (overlaps_system(guest)
                || is_of_kernel(guest)
                || guest.components().any(|it| it == Component::ParentDir))
        {
            return Err(format!(
                "its folder {name} would cover the system's own. Give it a `guest` such as /data"
            ));
        }
        if dir.write {
            bounds.writable.push(ResolvedPath::of(&host));
        }
        self.grants.push(Grant {
            path: host,
            at,
            access: if dir.write { Access::Write } else { Access::Read },
        });
        Ok(())
    }

    fn add_named(&mut self, path: PathBuf, bounds: &Bounds) {
        let resolved = ResolvedPath::of(&path);
        let (folder, shown) = (resolved.end(), path.display());
        if bounds.is_closed(folder) && is_package(folder) && bounds.may_read(folder) {
            return self.files.push(path);
        }
        if bounds.is_closed(folder) {
            let why = "the plugin folder, the settings, the data and the compile cache are always closed";
            return self
                .notes
                .push(format!("it is not granted {shown}, since {why}. Name a folder apart from those."));
        }
        if bounds.holds_other_scopes(folder) && folder.parent().is_some() {
            let why =
                "the entry's paths for other tenants or users lie in it. Name a folder apart from those";
            return self.notes.push(format!("it is not granted {shown}, since {why}."));
        }
        // `/` is more often the start of a URL's path than a wish to grant everything.
        if folder.parent().is_none() || is_of_kernel(folder) {
            return self
                .notes
                .push(format!("it is not granted {shown}, which has the host's processes or disks."));
        }
        if bounds.holds_closed(folder) {
            self.notes.push(format!(
                "its folder {shown} holds Toolcell's own files. It gets the other entries as they are at its start, and \
                 cannot add one beside them. Name a subfolder to lift that."
            ));
        }
        let access = if overlaps_system(folder) { Access::Read } else { Access::Write };
        self.grants.push(Grant::new(path, access));
    }
}

/// Notes the scope's own paths in `envFile` and `env`. They grant nothing, but others' like them must not be seen.
fn note_scoped_settings(written: &Server, filled: &Server, bounds: &mut Bounds) {
    if let Some((text, file)) = written.env_file.as_ref().zip(filled.env_file.as_ref()) {
        bounds.note_scoped(text, &written.folder.join(file));
    }
    for (name, text) in &written.env {
        if let Some(path) = filled.env.get(name).map(Path::new).filter(|it| it.is_absolute()) {
            bounds.note_if_path(text, path);
        }
    }
}
