//! The HTTP client, which a tool gets from [`Context::http`].
//!
//! ```
//! use toolcell_sdk::http::Response;
//! use toolcell_sdk::{Context, Result, Value, json};
//!
//! fn weather(context: &Context, city: &str) -> Result<Value> {
//!     let reply = context.http().get("https://api.example.com/now").query("city", city).send()?;
//!     reply.error_for_status()?.json()
//! }
//!
//! let reply = Response::new(200).with_json(json!({"celsius": 21}));
//! let context = Context::for_test().with_reply("GET", "https://api.example.com/now", reply);
//! assert_eq!(weather(&context, "São Paulo").unwrap()["celsius"], 21);
//! assert_eq!(context.requests()[0].url, "https://api.example.com/now?city=S%C3%A3o%20Paulo");
//! ```
//!
//! The host checks every request, each hop of a redirect included, and attaches the operator's secrets.

mod exchange;
mod request;
mod response;
mod url;

pub use self::request::{Request, RequestBuilder};
pub use self::response::Response;
pub(crate) use self::url::Url;
pub use self::url::{escape, resolve};
use crate::{Context, Result};

/// Starts requests.
#[derive(Clone, Copy)]
pub struct Client<'a>(pub(crate) &'a Context<'a>);

impl<'a> Client<'a> {
    /// Starts a `GET`.
    pub fn get(self, url: impl AsRef<str>) -> RequestBuilder<'a> {
        self.request("GET", url)
    }

    /// Starts a `POST`.
    pub fn post(self, url: impl AsRef<str>) -> RequestBuilder<'a> {
        self.request("POST", url)
    }

    /// Starts a request with any method.
    pub fn request(self, method: &str, url: impl AsRef<str>) -> RequestBuilder<'a> {
        RequestBuilder::new(self.0, method, url.as_ref())
    }

    /// Sends requests side by side, up to 16 at a time, and returns their replies in the order of the requests.
    ///
    /// ```
    /// # use toolcell_sdk::{Context, http::Response};
    /// # let context = Context::for_test().with_reply("GET", "https://example.com/items", Response::new(200));
    /// let http = context.http();
    /// let replies = http.send_all((1..=3).map(|page| http.get("https://example.com/items").query("page", page)));
    /// assert_eq!(replies[2].as_ref().unwrap().url(), "https://example.com/items?page=3");
    /// ```
    pub fn send_all(self, requests: impl IntoIterator<Item = RequestBuilder<'a>>) -> Vec<Result<Response>> {
        exchange::run_all(self.0, requests.into_iter().map(RequestBuilder::into_exchange))
    }
}

fn find_header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers.iter().find(|header| header.0.eq_ignore_ascii_case(name)).map(|header| header.1.as_str())
}
