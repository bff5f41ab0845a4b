//! Users, approvals, secrets and tenants, on two nodes that share a database.

mod approvals;
mod erasure;
mod oauth;
mod scripts;
mod secrets;
mod tenants;
mod uploads;
mod users;

use serde_json::Value;

use crate::support::database::database;
use crate::support::{Finished, Folder, Reply, Server, Site, finish};

struct Cluster {
    nodes: [Server; 2],
    site: Site,
    admin: String,
    database: String,
    folder: Folder,
}

/// Someone who sends requests about a tenant's environment `prod`.
#[derive(Clone, Copy)]
struct Client<'a> {
    cluster: &'a Cluster,
    node: usize,
    key: &'a str,
    tenant: &'a str,
    user: Option<&'a str>,
}

impl Cluster {
    /// Serves `unruly` and `granted`. In their sidecars and in the settings, `SITE` stands for the site's address.
    async fn start(unruly: &str, granted: &str, settings: &str) -> Self {
        let (folder, site) = (Folder::with(&["unruly", "granted"]), Site::start().await);
        folder.write("unruly.toml", unruly).write("granted.toml", granted.replace("SITE", &site.host));
        let (database, settings) = (database(&folder).await, settings.replace("SITE", &site.host));
        let admin =
            folder.run(&["keys", "create", "--admin", "--database", &database]).stdout.trim().to_owned();
        let serve = async || folder.serve_with(&settings, &["--database", &database]).await;
        Self { nodes: [serve().await, serve().await], site, admin, database, folder }
    }

    /// The admin, about this tenant.
    fn at<'a>(&'a self, tenant: &'a str) -> Client<'a> {
        Client { cluster: self, node: 0, key: &self.admin, tenant, user: None }
    }

    /// Makes a key for the environment `prod`, and returns its id and its token.
    async fn key(&self, mut terms: Value) -> (String, String) {
        terms["env"] = "prod".into();
        let made = self.nodes[0].post("/v1/admin/keys", &self.admin, terms).await.expect(201);
        ["id", "key"].map(|it| made[it].as_str().unwrap().to_owned()).into()
    }

    /// Runs a command on the database. Its words are split at spaces.
    fn run(&self, words: &str, input: &str) -> Finished {
        let mut command = self.folder.command(&Vec::from_iter(words.split(' ')));
        finish(command.args(["--database", &self.database]), input.as_bytes())
    }
}

impl<'a> Client<'a> {
    fn on(self, node: usize) -> Self {
        Self { node, ..self }
    }

    fn with(self, key: &'a str) -> Self {
        Self { key, ..self }
    }

    fn user(self, user: &'a str) -> Self {
        Self { user: Some(user), ..self }
    }

    /// Builds a request. A path without a leading slash is below the scope's.
    fn request(self, method: &str, path: &str) -> reqwest::RequestBuilder {
        let scope = if path.starts_with('/') {
            String::new()
        } else {
            format!("/v1/tenants/{}/envs/prod/", self.tenant)
        };
        let request = self.cluster.nodes[self.node].request(method, &format!("{scope}{path}"), self.key);
        self.user.iter().fold(request, |request, user| request.header("Toolcell-User", user.as_bytes()))
    }

    async fn send(self, method: &str, path: &str, body: Value) -> Reply {
        Reply::to(self.request(method, path).body(body.to_string())).await
    }

    async fn get(self, path: &str) -> Reply {
        Reply::to(self.request("GET", path)).await
    }

    async fn delete(self, path: &str) -> u16 {
        Reply::to(self.request("DELETE", path)).await.status
    }

    async fn call(self, tool: &str, arguments: Value) -> Reply {
        self.send("POST", &format!("tools/{tool}"), arguments).await
    }

    /// Has `granted` send a request to the site, and returns the `Authorization` that arrived, or the call's refusal.
    async fn token_sent(self) -> Result<String, Reply> {
        let (site, mark) = (&self.cluster.site, fastrand::u64(..).to_string());
        let reply = self
            .call("granted/request", serde_json::json!({"url": site.url("/"), "headers": {"x-mark": mark}}))
            .await;
        let position = site.saw("x-mark").iter().position(|it| *it == mark);
        position.map(|position| site.saw("authorization").remove(position)).ok_or(reply)
    }
}

/// A sidecar for `granted`, which sends the stored secret `api` of a `user` or of the `scope` to the site.
fn sending_secret_of(owner: &str) -> String {
    format!("[allow]\nkeyvalue = true\nhosts = ['SITE']\n[secrets.api]\nstored = '{owner}'\nhosts = ['SITE']")
}

/// Percent-encodes a user for a path or a query.
fn encoded(user: &str) -> String {
    user.bytes().map(|byte| format!("%{byte:02X}")).collect()
}
