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

/// The largest file that is parsed. A larger one, up to `MAX_READ`, is still read to see if it could match at all.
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
    let is_one_file = walk.is_one_file;
    let met_fit = AtomicBool::new(false);
    let met_unfit = AtomicBool::new(false);
    let parsing = Parsing::new(job);
    let findings = scan::run(job, walk, request.max_results, || {
        |entry: &Entry, found: &mut Found<Match>| {
            let Some(language) = language::of(&entry.path) else {
                return if is_one_file { Err(format!("it is not {}", language::NAMES)) } else { Ok(()) };
            };
            let fits = query.fits(language);
            if fits { &met_fit } else { &met_unfit }.store(true, Relaxed);
            if !fits {
                return Ok(());
            }
            match source(&parsing, entry, language, query)? {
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

/// Reads and parses a file. Returns `None`, without parsing, if its text alone shows that nothing matches.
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
    let root = source.root().get_inner_node();
    let mut is_too_deep = false;
    visit(root, |_, ancestors| {
        is_too_deep = ancestors.len() > MAX_DEPTH;
        !is_too_deep
    });
    if is_too_deep {
        return Err(format!("it is nested more than {MAX_DEPTH} levels deep"));
    }
    visit(root, |node, ancestors| match query.test(source, node, ancestors) {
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

/// Calls `should_continue` with each named node and its ancestors, in the text's order, until it returns false.
fn visit<'t>(root: Node<'t>, mut should_continue: impl FnMut(Node<'t>, &[Node<'t>]) -> bool) {
    let mut cursor = root.walk();
    let mut ancestors = Vec::new();
    loop {
        let node = cursor.node();
        if node.is_named() && !should_continue(node, &ancestors) {
            return;
        }
        if cursor.goto_first_child() {
            ancestors.push(node);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if ancestors.pop().is_none() {
                return;
            }
            cursor.goto_parent();
        }
    }
}
