//! `ast_search`: definitions by name, or code by its structure.

mod definitions;
mod language;
mod parse;
mod query;

use std::io::Read;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ast_grep_core::AstGrep;
use ast_grep_core::tree_sitter::StrDoc;
use ast_grep_language::SupportLang;
use serde::{Deserialize, Serialize};
use toolcell_catalog::internal::text::{clip, size};
use toolcell_catalog::{Error, Output, Result};
use tree_sitter::Node;

use self::parse::Parsing;
use self::query::Query;
use crate::encoding::Encoding;
use crate::root::quoted;
use crate::scan::{self, Findings, Found, MAX_TEXT};
use crate::tools::{Job, output};
use crate::walk::{Entry, Walk};

/// A larger file is still known to lack a name.
const MAX_PARSED: u64 = 2 << 20;
const MAX_READ: u64 = 32 << 20;
const MAX_DEPTH: usize = 1000;

type Source = AstGrep<StrDoc<SupportLang>>;

#[derive(Deserialize)]
pub(crate) struct Request {
    query: String,
    kind: Option<String>,
    path: Option<String>,
    glob: Option<String>,
    max_results: Option<u64>,
}

#[derive(Serialize)]
struct Match {
    path: String,
    line: usize,
    end_line: usize,
    kind: String,
    name: Option<String>,
    text: String,
}

pub(crate) fn run(job: &Job, request: Request) -> Result<Output> {
    let query = Query::parse(&request.query, request.kind.as_deref())?;
    let findings = search(job, &query, &request)?;
    match query.widened().filter(|_| findings.matches.is_empty()) {
        Some(query) => output(&search(job, &query, &request)?.if_conclusive()?),
        None => output(&findings.if_conclusive()?),
    }
}

fn search(job: &Job, query: &Query, request: &Request) -> Result<Findings<Match>> {
    let walk = Walk::new(job, request.path.as_deref(), request.glob.as_deref())?;
    let (is_one_file, met_fit, met_unfit) =
        (walk.is_one_file, AtomicBool::new(false), AtomicBool::new(false));
    let parsing = Parsing::new(job);
    let findings = scan::run(job, walk, request.max_results, || {
        |entry: &Entry, found: &mut Found<Match>| {
            let Some(language) = language::of(&entry.path) else {
                return if is_one_file { Err(format!("it is not {}", language::NAMES)) } else { Ok(()) };
            };
            let fits = query.fits(language);
            if fits { &met_fit } else { &met_unfit }.store(true, Relaxed);
            match fits.then(|| source(&parsing, entry, language, query)).transpose()?.flatten() {
                Some(source) => collect(job, &source, query, entry, found),
                None => Ok(()),
            }
        }
    })?;
    if met_unfit.into_inner() && !met_fit.into_inner() {
        let pattern = quoted(&request.query);
        return Err(Error::tool(format!(
            "the pattern {pattern} is not valid in the language of any file here. {}",
            query::HELP
        )));
    }
    Ok(findings)
}

/// None if the text alone shows that nothing matches.
fn source(
    parsing: &Parsing,
    entry: &Entry,
    lang: SupportLang,
    query: &Query,
) -> Result<Option<Source>, String> {
    let mut bytes = Vec::new();
    let read = entry.open().and_then(|file| file.take(MAX_READ).read_to_end(&mut bytes));
    let length = read.map_err(|error| error.to_string())? as u64;
    let encoding = Encoding::of(&bytes);
    if length < MAX_READ && encoding == Encoding::Utf8 && !query.may_be_in(&bytes, lang) {
        return Ok(None);
    }
    if length > MAX_PARSED {
        return Err(format!("it is too large to parse, over the limit of {}", size(MAX_PARSED)));
    }
    let src = encoding.decode(&bytes).map_err(|why| format!("it {why}"))?;
    let src = src.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let tree = parsing.parse(&src, lang).ok_or("it is too complex to parse. Search its lines instead")?;
    Ok(Some(AstGrep::doc(StrDoc { src, lang, tree })))
}

fn collect(
    job: &Job,
    source: &Source,
    query: &Query,
    entry: &Entry,
    found: &mut Found<Match>,
) -> Result<(), String> {
    let (root, mut is_too_deep) = (source.root().get_inner_node(), false);
    visit(root, |_, above| {
        is_too_deep = above.len() > MAX_DEPTH;
        !is_too_deep
    });
    if is_too_deep {
        return Err(format!("it is nested more than {MAX_DEPTH} levels deep"));
    }
    visit(root, |node, above| match query.test(source, node, above) {
        Some((kind, name)) => found.push(Match {
            path: entry.path.clone(),
            line: node.start_position().row + 1,
            end_line: node.end_position().row + 1,
            kind: kind.to_owned(),
            name: name.map(|name| clip(name, MAX_TEXT).into_owned()),
            text: clip(definitions::text(source.source(), node), MAX_TEXT).into_owned(),
        }),
        None => job.check_running().is_ok(),
    });
    Ok(())
}

/// Shows each named node with its ancestors, in the text's order, until told to stop.
fn visit<'t>(root: Node<'t>, mut go_on: impl FnMut(Node<'t>, &[Node<'t>]) -> bool) {
    let (mut cursor, mut above) = (root.walk(), Vec::new());
    loop {
        let node = cursor.node();
        if node.is_named() && !go_on(node, &above) {
            return;
        }
        if cursor.goto_first_child() {
            above.push(node);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if above.pop().is_none() {
                return;
            }
            cursor.goto_parent();
        }
    }
}
