//! Decides whether a server's process is confined, and what it then gets.

mod bounds;
mod code;
mod folders;
mod npx_cache;
mod program;
mod proxy;
mod registries;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io};

use toolcell_catalog::CancellationToken;
use toolcell_catalog::internal::ResolvedPath;
use toolcell_confine::{Access, Error, Files, Grant, Lifeline, Network, Rules, Scratch, Support, View};

use self::bounds::Bounds;
use self::code::Code;
use self::folders::Folders;
use self::proxy::ProxyPolicy;
pub(super) use self::registries::has_launcher;
use super::connection::ConnectionState;
use super::folders::ServerFolders;
use crate::offer::levels::DEFAULT;
use crate::sources::folder::servers::Server;

const WAY_OUT: &str = r#""unconfined": true runs it with all of Toolcell's rights"#;
const SCRATCH_PREFIX: &str = "process-";

pub(super) struct Confinement {
    /// The program, as `PATH` finds it.
    pub program: PathBuf,
    /// The variables that the entry's `env` is laid over.
    pub variables: BTreeMap<String, OsString>,
    cwd: PathBuf,
    grants: Vec<Grant>,
    closed: Vec<PathBuf>,
    scratch_parent: PathBuf,
    proxy: Option<Arc<ProxyPolicy>>,
    /// Sentences about what the entry names and does not get.
    notes: Vec<String>,
    lacks_layer: AtomicBool,
}

/// What the host keeps of a confined process. Dropping it kills the process, and closes its connections.
pub(super) struct Confined {
    pub lifeline: Lifeline,
    /// Cancelled at the server's first message.
    pub answered: CancellationToken,
    ended: CancellationToken,
    _scratch: Scratch,
}

impl Confinement {
    /// `server` has its placeholders filled in. Returns `None` for a server that runs unconfined. Blocks on the file
    /// system, and the error completes a sentence about the server.
    pub fn new(
        state: &ConnectionState,
        server: &mut Server,
        cwd: &Path,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>, String> {
        let Some(support) = support_for(state, warnings)? else { return Ok(None) };
        let own = state.host.private_folders.of_server(&state.scope, state.user.as_deref(), &state.name)?;
        if let Err(error) = cwd.read_dir() {
            return Err(format!("its command cannot be started in '{}': {error}", cwd.display()));
        }
        npx_cache::remove_unfinished(&own.home);
        let mut bounds = Bounds::new(state, &own.root);
        let program = program::find_program(server)?;
        let Folders { mut grants, mut notes, files, is_cwd_code } =
            Folders::of(state, server, cwd, &program, &mut bounds)?;
        if support == Support::WithoutNamespaces && grants.iter().any(|it| it.at.is_some()) {
            return Err(
                "a `guest` in its `dirs` takes user namespaces, which this system does not allow. Leave \
                        `guest` out, and use the folder's own path"
                    .to_owned(),
            );
        }
        let is_in_writable =
            |it: &Grant| it.access == Access::Read && bounds.is_writable(ResolvedPath::of(&it.path).end());
        if let Some(grant) =
            grants.iter().find(|it| support == Support::WithoutNamespaces && is_in_writable(it))
        {
            return Err(format!(
                "its folder {} lies in a writable one, and cannot be read-only without user namespaces, which this system \
                 does not allow. Grant folders that lie apart",
                grant.path.display()
            ));
        }
        let mut variables = registries::settings(server, &program);
        variables.insert("HOME".to_owned(), own.home.clone().into());
        // Python would look for the packages of `pip install --user` in the private home.
        variables
            .extend(std::env::home_dir().map(|it| ("PYTHONUSERBASE".to_owned(), it.join(".local").into())));

        let mut code = Code::new(&bounds, server, &own.layers);
        code.add_program(&program);
        if has_launcher(server) {
            // The server's code is in the launcher's cache or in an argument, so the launcher's own package needs no layer.
            code.grants.iter_mut().for_each(|grant| grant.access = Access::Read);
        }
        files.iter().for_each(|file| code.add_argument(file, &mut notes));
        if is_cwd_code {
            code.add_package(cwd);
        }
        registries::certificates(server, &variables).iter().for_each(|path| code.add_readable(path));
        grants.extend(code.grants);
        let lacks_layer = support == Support::WithoutNamespaces
            && grants.iter().any(|it| matches!(it.access, Access::Layer(_)));
        let ServerFolders { private, home, scratch_parent, .. } = own;
        grants.extend([private, home].map(|folder| Grant::new(folder, Access::Write)));

        let proxy = server.hosts.as_ref().map(|hosts| {
            Arc::new(ProxyPolicy::new(state, hosts, &registries::hosts_of_launcher(server, &variables)))
        });
        let (cwd, closed, lacks_layer) = (cwd.to_owned(), bounds.closed, lacks_layer.into());
        Ok(Some(Self { program, variables, cwd, grants, closed, scratch_parent, proxy, notes, lacks_layer }))
    }

    /// Makes a command that has its variables start confined. Blocks on the file system.
    pub fn prepare(&self, command: &mut Command) -> Result<Confined, String> {
        let failed = |error: io::Error| format!("it cannot be confined: {error}. {WAY_OUT}");
        Scratch::remove_abandoned(&self.scratch_parent, SCRATCH_PREFIX);
        let scratch = Scratch::new(&self.scratch_parent, SCRATCH_PREFIX).map_err(failed)?;
        let mut view =
            View { grants: self.grants.clone(), closed: self.closed.clone(), scratch: scratch.writable() };
        let mut network = Network::Host;
        if self.proxy.is_some() {
            let preload = scratch.writable().join("proxy.cjs");
            fs::write(&preload, proxy::NODE_PRELOAD).map_err(failed)?;
            proxy::set_variables(command, &preload);
            view.grants.push(Grant::new(preload, Access::Read));
            network = Network::Through(proxy::PORT);
        }
        let rules = Rules { files: Files::View(view), network, cwd: self.cwd.clone() };
        let lifeline =
            toolcell_confine::prepare(command, Some(&rules), None).map_err(|error| match error {
                Error::Unsupported(why) => format!("this system cannot confine it as its entry asks: {why}"),
                Error::Io(error) => failed(error),
            })?;
        Ok(Confined { lifeline, answered: <_>::default(), ended: <_>::default(), _scratch: scratch })
    }

    /// Starts the proxy of a process that has been spawned.
    pub fn serve(&self, confined: &Confined) -> io::Result<()> {
        let started = confined.lifeline.started()?;
        self.lacks_layer.fetch_or(started.lacks_layer, Relaxed);
        let Some(policy) = &self.proxy else { return Ok(()) };
        let listener = started.listener.ok_or(io::ErrorKind::NotConnected)?;
        policy.serve(listener, confined.answered.clone(), confined.ended.clone())
    }

    /// Sentences for the report.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let no_layer = "its own code is read-only, since this system allows no private layer over it. If it saves \
                        files there, tell it to use its private folder.";
        self.notes.iter().cloned().chain(self.lacks_layer.load(Relaxed).then(|| no_layer.to_owned()))
    }

    /// The likely cause of a failed start, and its fix, without a full stop.
    pub fn hint(&self) -> String {
        let refusal = self.proxy.as_ref().and_then(|policy| policy.last_refusal());
        let causes = refusal.into_iter().chain(self.notes.iter().cloned());
        let causes =
            String::from_iter(causes.take(2).map(|cause| format!(", and {}", cause.trim_end_matches('.'))));
        format!("It is confined{causes}. If it needs a folder, add that to its `dirs`; {WAY_OUT}")
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

/// How the server is confined, or `None` if it is not.
fn support_for(state: &ConnectionState, warnings: &mut Vec<String>) -> Result<Option<Support>, String> {
    let server = &state.server;
    if server.is_unconfined {
        return Ok(None);
    }
    let is_for_default_alone = state.scope.tenant().as_str() == DEFAULT && !server.is_for_all_tenants;
    match toolcell_confine::support() {
        Ok(support) => Ok(Some(support)),
        Err(Error::Unsupported(why)) if server.hosts.is_some() => {
            Err(format!("this system cannot hold it to its `hosts`: {why}"))
        }
        Err(Error::Unsupported(why)) if is_for_default_alone => {
            warnings.push(format!(
                r#"it runs with all of Toolcell's rights, since this system cannot confine it: {why}. To accept that, say "unconfined": true."#
            ));
            Ok(None)
        }
        Err(error) => {
            Err(format!("it is not started, since this system cannot confine it: {error}. {WAY_OUT}"))
        }
    }
}
