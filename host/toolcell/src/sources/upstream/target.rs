//! A server's entry with its placeholders filled in, and the secrets that those brought.

use std::path::{Component, MAIN_SEPARATOR_STR, Path, PathBuf};
use std::sync::Arc;

use toolcell_catalog::ScopeId;
use toolcell_catalog::internal::find_stored_secret;
use toolcell_catalog::internal::text::{clip, one_line};

use super::confinement::Confinement;
use super::connection::ConnectionState;
use super::env_file::read_env_file;
use super::stored_headers::StoredHeaders;
use crate::config::template;
use crate::offer::overlap::OWN_SECRETS;
use crate::sources::folder::servers::{Server, plain_name};

/// A shorter text would be masked in words that only happen to have it.
const SHORTEST_SECRET: usize = 8;
const SECRET_NAMES: [&str; 7] = ["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CREDENTIAL", "URL"];

pub(super) struct Target {
    pub name: String,
    pub server: Server,
    /// The folder in which the server's process starts. Empty for a server with a `url`.
    pub cwd: PathBuf,
    /// `None` for a server with a `url`, or one that runs unconfined.
    pub confinement: Option<Confinement>,
    warnings: Vec<String>,
    /// Whether the server's standard error, which has arguments and exceptions in it, is logged above `debug`.
    pub logs_output: bool,
    pub stored: Arc<StoredHeaders>,
    /// The texts that are known to be credentials, longest first.
    credentials: Vec<String>,
    /// The credentials, and whatever else in the entry might be one.
    private: Vec<String>,
}

struct PlaceholderFiller<'a> {
    written: &'a Server,
    scope: &'a ScopeId,
    /// The values of the host's variables that were used.
    values: Vec<String>,
    warnings: Vec<String>,
}

impl Target {
    /// Blocks on the file system. The error completes a sentence about the server.
    pub fn new(state: &ConnectionState) -> Result<Self, String> {
        let ConnectionState { name, server: written, scope, user, host, .. } = state;
        let mut server = written.clone();
        let mut filler = PlaceholderFiller { written, scope, values: Vec::new(), warnings: Vec::new() };
        let Server { command, args, env, env_file, cwd, url, headers, .. } = &mut server;
        let texts = [command, env_file, cwd, url].into_iter().flatten().chain(args);
        if user.is_none() {
            headers.extend(written.list_headers.clone());
        }
        headers.retain(|_, value| find_stored_secret(value).is_none());
        for text in texts.chain(env.values_mut()).chain(headers.values_mut()) {
            *text = filler.fill(text)?;
        }
        for dir in &mut server.dirs {
            dir.host = filler.fill_variables(&dir.host.replace("${", "\0"))?;
        }
        for name in &written.passed_env {
            let value = std::env::var(name).ok();
            filler.values.extend(value.clone());
            server.env.extend(value.map(|value| (name.clone(), value)));
        }
        let mut cwd = PathBuf::new();
        if let Some(command) = &mut server.command {
            // A `cwd` of `.` is ignored: it would be the plugin folder, which the private folder exists to avoid.
            let named = server.cwd.as_deref().map(Path::new);
            let named = named.filter(|it| it.components().any(|part| part != Component::CurDir));
            cwd = named.map_or_else(
                || host.private_folders.of(scope, user.as_deref()),
                |named| Ok(written.folder.join(named)),
            )?;
            if command.contains(std::path::is_separator) {
                let base = if named.is_some() { &cwd } else { &written.folder };
                *command = base.join(&*command).to_string_lossy().into_owned();
            }
            if let Some(file) = &server.env_file {
                for (name, value) in read_env_file(&written.folder.join(file))? {
                    server.env.entry(name).or_insert(value);
                }
            }
        }

        let PlaceholderFiller { values: mut credentials, mut warnings, .. } = filler;
        let is_secret = |name: &str| SECRET_NAMES.iter().any(|it| name.to_uppercase().contains(it));
        credentials.extend(server.env.iter().filter(|(name, _)| is_secret(name)).map(|(_, it)| it.clone()));
        // The query is masked as it was written, which a URL parser would not preserve.
        if let Some((_, query)) = server.url.as_ref().and_then(|url| url.split_once('?')) {
            credentials.push(query.to_owned());
        }
        credentials.extend(server.url.iter().chain(server.headers.values()).cloned());
        credentials.extend(server.headers.values().filter_map(|it| Some(it.split_once(' ')?.1.to_owned())));
        let private = maskable(credentials.iter().chain(server.env.values()).cloned().collect());
        let confinement = match server.command {
            Some(_) => Confinement::new(state, &mut server, &cwd, &mut warnings)
                .map_err(|why| mask(&private, why))?,
            None => None,
        };
        Ok(Self {
            name: name.to_owned(),
            server,
            cwd,
            confinement,
            warnings,
            logs_output: host.context.sandbox.logs_guest_output(),
            stored: state.stored.clone(),
            credentials: maskable(credentials),
            private,
        })
    }

    /// Sentences about the server, for the report.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let of_confinement = self.confinement.iter().flat_map(Confinement::warnings);
        self.warnings.iter().cloned().chain(of_confinement.map(|it| self.redact(it)))
    }

    /// Adds to the reason for a failed start how confinement may have caused it.
    pub fn with_hint(&self, why: String) -> String {
        let Some(confinement) = &self.confinement else { return why };
        format!("{why}. {}", one_line(&mask(&self.private, confinement.hint())))
    }

    /// A short line for a log or a report, with nothing that might be a credential.
    pub fn redact(&self, message: impl std::fmt::Display) -> String {
        one_line(&clip(&mask(&self.private, self.without_stored(message.to_string())), 500))
    }

    /// A tool's error text, whole but for the credentials in it.
    pub fn without_credentials(&self, text: String) -> String {
        mask(&self.credentials, self.without_stored(text))
    }

    fn without_stored(&self, text: String) -> String {
        mask(&maskable(self.stored.secrets()), text)
    }
}

/// A path such as `${HOME}` is no secret, and an error that names a file needs it.
fn maskable(mut texts: Vec<String>) -> Vec<String> {
    texts.retain(|text| {
        text.len() >= SHORTEST_SECRET && !(Path::new(text).has_root() && Path::new(text).exists())
    });
    texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
    texts
}

fn mask(secrets: &[String], text: String) -> String {
    secrets.iter().fold(text, |text, secret| text.replace(secret, "***"))
}

impl PlaceholderFiller<'_> {
    fn fill(&mut self, text: &str) -> Result<String, String> {
        // `${` is set aside first, so that `${env}` means a variable and `{env}` the scope's environment.
        let text =
            template::fill(&text.replace("${", "\0"), self.scope).map_err(|why| format!("it {why}"))?;
        self.fill_variables(&text)
    }

    /// Fills in a text that has a NUL in place of each `${`.
    fn fill_variables(&mut self, text: &str) -> Result<String, String> {
        let mut pieces = text.split('\0');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (placeholder, rest) = piece.split_once('}').ok_or("it has a `${` with no `}`")?;
            filled.extend([&self.value(placeholder)?, rest]);
        }
        Ok(filled)
    }

    fn value(&mut self, placeholder: &str) -> Result<String, String> {
        let folder = &self.written.folder;
        let path = match placeholder {
            "workspaceFolder" | "workspaceRoot" => folder.clone(),
            "workspaceFolderBasename" => folder.file_name().unwrap_or_default().into(),
            "userHome" => {
                std::env::home_dir().ok_or("it needs `${userHome}`, and there is no home folder")?
            }
            "pathSeparator" | "/" => MAIN_SEPARATOR_STR.into(),
            _ if placeholder.starts_with("stored:") => {
                return Err("it may have a stored secret only in `headers`".into());
            }
            _ => return self.variable(placeholder),
        };
        Ok(path.to_string_lossy().into_owned())
    }

    fn variable(&mut self, placeholder: &str) -> Result<String, String> {
        let (name, default) = placeholder.split_once(":-").map_or((placeholder, None), |(a, b)| (a, Some(b)));
        // Nobody can be asked for an input, so a variable stands in for the answer.
        let (name, default, purpose) = match name.strip_prefix("input:") {
            Some(id) => (
                format!("TOOLCELL_INPUT_{}", plain_name(id).replace('-', "_").to_uppercase()),
                default.or(self.written.input_defaults.get(id).map(String::as_str)),
                format!(" for its input '{id}'"),
            ),
            None => (name.strip_prefix("env:").unwrap_or(name).to_owned(), default, String::new()),
        };
        if self.written.command.is_some()
            && !self.written.is_unconfined
            && OWN_SECRETS.contains(&name.as_str())
        {
            return Err(format!("it names {name}, which is Toolcell's own. Give it a secret of its own"));
        }
        let value = match (std::env::var(&name), default) {
            (Ok(value), _) if !value.is_empty() => value,
            (_, Some(default)) => default.to_owned(),
            (Ok(empty), None) => {
                self.warnings.push(format!("it uses the variable {name}, which is empty."));
                empty
            }
            (Err(_), None) => return Err(format!("it needs the variable {name}{purpose}, which is not set")),
        };
        self.values.push(value.clone());
        Ok(value)
    }
}
