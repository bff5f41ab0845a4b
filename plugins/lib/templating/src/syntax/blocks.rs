//! Nests the tags of a source into a tree.

use super::blank::drop_blank_text;
use super::markup::Markup;
use super::scan::{Piece, scan, scan_lines};
use super::{Kind, MAX_DEPTH, MAX_SOURCE_BYTES, Node};
use crate::error::{OffsetError, excerpt};

const TAGS: &str = "assign, break, capture, case, comment, continue, cycle, decrement, doc, echo, for, if, increment, liquid, raw, unless";

#[derive(Clone, Copy)]
struct Tag<'a> {
    at: usize,
    name: &'a str,
    markup: &'a str,
}

impl Tag<'_> {
    fn error(self, message: String) -> OffsetError {
        OffsetError { at: self.at, message }
    }

    fn read<T>(self, read: impl FnOnce(&mut Markup) -> Result<T, String>) -> Result<T, OffsetError> {
        Markup::read(self.markup, read).map_err(OffsetError::at(self.at))
    }

    /// Whether the tag ends a block, or a branch of one.
    fn is_boundary(self) -> bool {
        matches!(self.name, "else" | "elsif" | "when") || self.name.starts_with("end")
    }
}

struct Parser<'a> {
    source: &'a str,
    pieces: std::vec::IntoIter<(usize, Piece<'a>)>,
    depth: usize,
}

pub fn parse(source: &str) -> Result<Vec<Node>, OffsetError> {
    if source.len() > MAX_SOURCE_BYTES {
        let message = format!("the template is larger than {} KiB; shorten it", MAX_SOURCE_BYTES >> 10);
        return Err(OffsetError { at: 0, message });
    }
    let mut nodes = Parser { source, pieces: scan(source)?.into_iter(), depth: 0 }.all_nodes()?;
    drop_blank_text(&mut nodes);
    Ok(nodes)
}

impl<'a> Parser<'a> {
    fn all_nodes(mut self) -> Result<Vec<Node>, OffsetError> {
        match self.nodes()? {
            (nodes, None) => Ok(nodes),
            (_, Some(tag)) => {
                Err(tag.error(format!("{} belongs to no open block; remove it", excerpt(tag.name))))
            }
        }
    }

    /// Parses nodes up to the next tag that ends a block or a branch, and returns that tag too.
    fn nodes(&mut self) -> Result<(Vec<Node>, Option<Tag<'a>>), OffsetError> {
        let mut nodes = Vec::new();
        while let Some((at, piece)) = self.pieces.next() {
            let kind = match piece {
                Piece::Text(text) => Kind::Text(text.to_owned()),
                Piece::Raw(text) => Kind::Raw(text.to_owned()),
                Piece::Output(markup) => Kind::Output(Tag { at, name: "", markup }.read(|it| it.output())?),
                Piece::Tag { name, markup } => match (Tag { at, name, markup }) {
                    tag if tag.is_boundary() => return Ok((nodes, Some(tag))),
                    tag if name == "liquid" => {
                        nodes.extend(self.lines(tag)?);
                        continue;
                    }
                    tag => self.tag(tag)?,
                },
            };
            nodes.push(Node { at, kind });
        }
        Ok((nodes, None))
    }

    fn tag(&mut self, tag: Tag<'a>) -> Result<Kind, OffsetError> {
        Ok(match tag.name {
            "assign" => tag.read(|it| it.assignment().map(|(name, chain)| Kind::Assign(name, chain)))?,
            "capture" => Kind::Capture(tag.read(|it| it.binding())?, self.branch(tag, &[])?.0),
            "increment" => Kind::Count { name: tag.read(|it| it.binding())?, by: 1 },
            "decrement" => Kind::Count { name: tag.read(|it| it.binding())?, by: -1 },
            "echo" if tag.markup.is_empty() => Kind::Raw(String::new()),
            "echo" => Kind::Output(tag.read(|it| it.output())?),
            "cycle" => tag.read(|it| it.cycle())?,
            "case" => self.case(tag)?,
            "break" => tag.read(|_| Ok(Kind::Break))?,
            "continue" => tag.read(|_| Ok(Kind::Continue))?,
            "if" | "unless" => {
                let mut branches = Vec::new();
                let mut next = tag;
                while branches.is_empty() || next.name == "elsif" {
                    let mut condition = next.read(|it| it.condition())?;
                    condition.is_negated = next.name == "unless";
                    let body;
                    (body, next) = self.branch(tag, &["elsif", "else"])?;
                    branches.push((condition, body));
                }
                Kind::If(branches, self.otherwise(tag, next)?)
            }
            "for" => {
                let header = Box::new(tag.read(|it| it.loop_header())?);
                let (body, next) = self.branch(tag, &["else"])?;
                Kind::For { header, body, otherwise: self.otherwise(tag, next)? }
            }
            name => return Err(tag.error(format!("there is no tag {}; use one of {TAGS}", excerpt(name)))),
        })
    }

    /// Parses a `case` block. Anything before its first branch is dropped.
    fn case(&mut self, tag: Tag<'a>) -> Result<Kind, OffsetError> {
        let subject = tag.read(|it| it.chain())?;
        let mut branches = Vec::new();
        let mut next = self.branch(tag, &["when", "else"])?.1;
        while next.name != "endcase" {
            let values =
                next.read(|it| if next.name == "when" { it.alternatives() } else { Ok(Vec::new()) })?;
            let body;
            (body, next) = self.branch(tag, &["when", "else"])?;
            branches.push((values, body));
        }
        Ok(Kind::Case(subject, branches))
    }

    /// Parses the lines of a `liquid` tag, which must close all blocks that it opens.
    fn lines(&self, tag: Tag<'a>) -> Result<Vec<Node>, OffsetError> {
        self.check_depth(tag)?;
        let pieces = scan_lines(self.source, tag.markup).map_err(OffsetError::at(tag.at))?.into_iter();
        Self { source: self.source, pieces, depth: self.depth + 1 }.all_nodes()
    }

    fn otherwise(&mut self, opening: Tag<'a>, next: Tag<'a>) -> Result<Vec<Node>, OffsetError> {
        if next.name != "else" {
            return Ok(Vec::new());
        }
        next.read(|_| Ok(()))?;
        Ok(self.branch(opening, &[])?.0)
    }

    /// Reads up to the end of the block, or to one of the tags that start its next branch.
    fn branch(&mut self, opening: Tag<'a>, branches: &[&str]) -> Result<(Vec<Node>, Tag<'a>), OffsetError> {
        self.check_depth(opening)?;
        self.depth += 1;
        let (nodes, next) = self.nodes()?;
        self.depth -= 1;
        let name = opening.name;
        match next {
            Some(next) if branches.contains(&next.name) || next.name.strip_prefix("end") == Some(name) => {
                Ok((nodes, next))
            }
            Some(next) => Err(next.error(format!("expected 'end{name}', but found {}", excerpt(next.name)))),
            None => Err(opening.error(format!("this {name} is not closed; add {{% end{name} %}}"))),
        }
    }

    fn check_depth(&self, opening: Tag) -> Result<(), OffsetError> {
        if self.depth == MAX_DEPTH {
            return Err(opening.error(format!("blocks nest more than {MAX_DEPTH} deep; flatten them")));
        }
        Ok(())
    }
}
