//! A plugin on the SDK that uses each thing that an operator can grant.
#![cfg(target_family = "wasm")]

use std::collections::BTreeMap;
use std::time::Duration;

use toolcell_sdk::serde_json::value::RawValue;
use toolcell_sdk::{Context, Result, Value, json, plugin};
use wasip2::filesystem::preopens;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, OutgoingRequest, Scheme};

use self::raw::wasi::config::store as config_store;
use self::raw::wasi::keyvalue::{atomics, store};

/// What the SDK has no client for.
mod raw {
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "
            package toolcell:fixture;

            world raw {
                import wasi:config/store@0.2.0-rc.1;
                import wasi:keyvalue/atomics@0.2.0-draft2;
            }

            package wasi:config@0.2.0-rc.1 {
                interface store {
                    variant error { upstream(string), io(string) }
                    get: func(key: string) -> result<option<string>, error>;
                    get-all: func() -> result<list<tuple<string, string>>, error>;
                }
            }
        ",
        world: "toolcell:fixture/raw",
        generate_all,
    });
}

#[plugin]
mod granted {
    /// Makes a request. A header that the reply repeats has its values joined by commas.
    #[tool]
    fn request(
        context: &Context,
        url: &str,
        method: Option<String>,
        headers: Option<BTreeMap<String, String>>,
        body: Option<String>,
        follow: Option<bool>,
    ) -> Result<Value> {
        let mut request = context.http().request(method.as_deref().unwrap_or("GET"), url);
        for (name, value) in headers.unwrap_or_default() {
            request = request.header(&name, value);
        }
        let response =
            request.body(body.unwrap_or_default()).follow_redirects(follow.unwrap_or(true)).send()?;
        let mut headers = BTreeMap::<_, String>::new();
        for (name, value) in response.headers() {
            headers
                .entry(name)
                .and_modify(|all| *all += &format!(", {value}"))
                .or_insert_with(|| value.clone());
        }
        Ok(
            json!({"status": response.status(), "headers": headers, "body": response.text(), "url": response.url()}),
        )
    }

    /// Runs a statement. The parameters and each row are JSON text, so that no number is rounded on the way.
    #[tool]
    fn sql(context: &Context, database: &str, sql: &str, params: Option<String>) -> Result<Value> {
        let params = params.map(RawValue::from_string).transpose()?;
        let found = context.database(database).query::<Box<RawValue>>(sql, params)?;
        let rows = Vec::from_iter(found.rows.iter().map(|row| row.get()));
        let kinds = Vec::from_iter(found.columns.iter().map(|column| &column.kind));
        Ok(json!({"rows": rows, "kinds": kinds, "affected": found.affected, "truncated": found.truncated}))
    }

    /// Runs a statement, and claims that it only reads.
    #[tool(read_only)]
    fn read_sql(context: &Context, database: &str, sql: &str) -> Result<usize> {
        Ok(context.database(database).query::<Value>(sql, ())?.rows.len())
    }

    /// Tells whether a request got a reply.
    #[tool]
    fn try_request(context: &Context, url: &str) -> bool {
        context.http().get(url).send().is_ok()
    }

    /// Starts requests that it never finishes, and tells how many the host took.
    #[tool]
    fn abandon(url: &str, count: u32) -> Result<u32> {
        let (scheme, rest) = url.split_once("://").ok_or("the URL has no scheme")?;
        let scheme = if scheme == "https" { Scheme::Https } else { Scheme::Http };
        let (authority, path) = rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash));
        let mut started = 0;
        for _ in 0..count {
            let request = OutgoingRequest::new(Fields::new());
            request
                .set_scheme(Some(&scheme))
                .and(request.set_authority(Some(authority)))
                .and(request.set_path_with_query(Some(path)))
                .map_err(|()| "the URL is malformed")?;
            started += u32::from(outgoing_handler::handle(request, None).map(std::mem::forget).is_ok());
        }
        std::thread::sleep(Duration::from_millis(200));
        Ok(started)
    }

    /// Reads a file.
    #[tool]
    fn read_file(path: &str) -> Result<String> {
        Ok(std::fs::read_to_string(path)?)
    }

    /// Writes a file.
    #[tool]
    fn write_file(path: &str, text: &str) -> Result<()> {
        Ok(std::fs::write(path, text)?)
    }

    /// Makes a symbolic link in the first granted folder. `path` may start with that folder's name.
    #[tool]
    fn link(target: &str, path: &str) -> Result<()> {
        let (folder, name) = preopens::get_directories().into_iter().next().ok_or("no folder was granted")?;
        Ok(folder.symlink_at(target, path.strip_prefix(&format!("{name}/")).unwrap_or(path))?)
    }

    /// Gives the call's user.
    #[tool(read_only)]
    fn user(context: &Context) -> Option<String> {
        context.user()
    }

    /// Calls another tool, and fails in words of its own if that does.
    #[tool]
    fn forward(context: &Context, tool: &str, arguments: Value) -> Result<Value> {
        Ok(context.call(tool, arguments).map_err(|_| "the other tool failed")?)
    }

    /// Gives the environment.
    #[tool]
    fn variables() -> BTreeMap<String, String> {
        std::env::vars().collect()
    }

    /// Gives all of `wasi:config`.
    #[tool]
    fn config() -> Result<BTreeMap<String, String>> {
        Ok(config_store::get_all()?.into_iter().collect())
    }

    /// Stores a text, as a JSON string.
    #[tool]
    fn put(context: &Context, key: &str, text: &str) -> Result<()> {
        context.store()?.set(key, text)
    }

    /// Gives a stored text, or a counter as text.
    #[tool]
    fn get(context: &Context, key: &str) -> Result<Option<String>> {
        let value: Option<Value> = context.store()?.get(key)?;
        Ok(value.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    }

    /// Removes a key.
    #[tool]
    fn remove(context: &Context, key: &str) -> Result<()> {
        context.store()?.delete(key)
    }

    /// Lists the keys.
    #[tool]
    fn keys(context: &Context) -> Result<Vec<String>> {
        context.store()?.keys().collect()
    }

    /// Adds 1 by compare and swap.
    #[tool]
    fn count(context: &Context, key: &str) -> Result<i64> {
        context.store()?.update(key, |count: Option<i64>| Ok(count.unwrap_or(0).saturating_add(1)))
    }

    /// Adds by the host's own increment.
    #[tool]
    fn increment(key: &str, delta: i64) -> Result<i64> {
        Ok(atomics::increment(&store::open("default")?, key, delta)?)
    }

    /// The operator's motto.
    #[provider(global)]
    fn motto(context: &Context) -> Result<String> {
        Ok(context.settings::<Value>()?["motto"].as_str().unwrap_or("none").to_owned())
    }

    /// Greets someone.
    #[provider(uri = "greeting://{name}/text")]
    fn greeting(name: &str) -> String {
        format!("Hello, {name}!")
    }

    /// Panics.
    #[provider(global)]
    fn broken() -> String {
        panic!("this provider is broken")
    }

    /// Never ends.
    #[provider]
    fn endless() -> String {
        loop {
            std::hint::spin_loop();
        }
    }
}
