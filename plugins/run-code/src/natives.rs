//! The functions that the modules of `js/` need from Rust and from the host.

use std::cell::RefCell;

use rquickjs::convert::List;
use rquickjs::{Ctx, Function, Object, Result, TypedArray};
use url::{Url, form_urlencoded, quirks};

use crate::bindings::toolcell::plugin::scripts;
use crate::calls;
use crate::event_loop::{self, bytes_of};
use crate::source::has_long_digits;

thread_local! {
    static RANDOM: RefCell<Option<fastrand::Rng>> = const { RefCell::new(None) };
}

pub fn all<'js>(js: &Ctx<'js>) -> Result<Object<'js>> {
    let natives = Object::new(js.clone())?;
    macro_rules! define {
        ($($name:literal: $function:expr,)*) => {$(natives.set($name, Function::new(js.clone(), $function)?)?;)*};
    }
    define! {
        "addCall": calls::add,
        "abandonCalls": calls::abandon_all,
        "fail": event_loop::fail,
        "print": |line: String| scripts::print(&line),
        "search": |query: String, limit: Option<u32>| scripts::search(&query, limit),
        "describe": |tool: String| match scripts::describe(&tool) {
            Ok(json) => List((json, None)),
            Err(error) => List((error.failure.message, Some(error.kind))),
        },
        "names": |plugin: Option<String>| scripts::names(plugin.as_deref()),
        "hasLongDigits": |text: String| has_long_digits(&text),
        "random": random,
        "encodeUtf8": |js: Ctx<'js>, text: String| TypedArray::<u8>::new_copy(js, text),
        "decodeUtf8": |bytes: TypedArray<'js, u8>, is_fatal: bool| match is_fatal {
            true => String::from_utf8(bytes_of(&bytes)).ok(),
            false => Some(String::from_utf8_lossy(&bytes_of(&bytes)).into_owned()),
        },
        "parseUrl": |text: String, base: Option<String>| {
            let base = base.map(|base| Url::parse(&base)).transpose().ok()?;
            Url::options().base_url(base.as_ref()).parse(&text).ok().map(url_parts)
        },
        "changeUrl": change_url,
        "parseQuery": |query: String| Vec::from_iter(form_urlencoded::parse(query.as_bytes()).into_owned().map(List)),
        "escapeQuery": |text: String| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes())),
    }
    Ok(natives)
}

fn random() -> f64 {
    let seeded = || fastrand::Rng::with_seed(wasip2::random::random::get_random_u64());
    RANDOM.with_borrow_mut(|random| random.get_or_insert_with(seeded).f64())
}

/// The parts of a URL, in the order of `PARTS` in `js/url.js`.
fn url_parts(url: Url) -> Vec<String> {
    use quirks::{hash, host, hostname, href, password, pathname, port, protocol, search, username};
    let parts = [href, protocol, username, password, host, hostname, port, pathname, search, hash];
    parts.iter().map(|part| part(&url).to_owned()).chain([quirks::origin(&url)]).collect()
}

/// As in a browser, a value that does not fit its part is ignored, and one that does not fit `href` is an error.
fn change_url(href: String, part: String, value: String) -> Option<Vec<String>> {
    let mut url = Url::parse(&href).ok()?;
    match &*part {
        "href" => quirks::set_href(&mut url, &value).ok()?,
        "protocol" => _ = quirks::set_protocol(&mut url, &value),
        "username" => _ = quirks::set_username(&mut url, &value),
        "password" => _ = quirks::set_password(&mut url, &value),
        "host" => _ = quirks::set_host(&mut url, &value),
        "hostname" => _ = quirks::set_hostname(&mut url, &value),
        "port" => _ = quirks::set_port(&mut url, &value),
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => {}
    }
    Some(url_parts(url))
}
