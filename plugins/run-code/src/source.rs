//! Turns what a model wrote into JavaScript for QuickJS, and finds the model's line for a place in that.

use std::borrow::Cow;
use std::path::Path;

use oxc::allocator::Allocator;
use oxc::ast::ast::{NumericLiteral, Statement};
use oxc::ast_visit::Visit;
use oxc::codegen::{Codegen, CodegenOptions};
use oxc::diagnostics::OxcDiagnostic;
use oxc::parser::{ParseOptions, Parser};
use oxc::semantic::SemanticBuilder;
use oxc::span::{GetSpan, SourceType, Span};
use oxc::transformer::{TransformOptions, Transformer};

use crate::Failure;

/// The script's name in stack traces.
pub const FILE: &str = "script";
/// A number holds any integer of fewer digits exactly.
const LONG_DIGITS: usize = 16;
/// oxc does not check its stack, so deeper code is kept from it. Brackets in strings count too, hence the margin.
const MAX_NESTING: usize = 400;
const FUNCTION_START: &str = "(async () => {";

pub struct Source<'a> {
    javascript: Cow<'a, str>,
    /// For places in transpiled code, as lines and columns from 0, the line that each came from.
    origins: Option<Vec<((u32, u32), u32)>>,
}

/// Finds the integers that JavaScript would round, such as an id that a model has copied from a result.
struct LongIntegers<'a>(&'a str, Vec<Span>);

impl<'a> Source<'a> {
    /// Returns the code as it is, unless it could be valid JavaScript that does not mean what the model meant.
    pub fn plain(code: &'a str) -> Option<Self> {
        // In JavaScript, `new Set<Date>(days)` is two comparisons.
        let ends_type_arguments =
            |(at, _)| !code[..at].ends_with('=') && code[at + 1..].trim_start().starts_with(['(', '`']);
        let is_plain =
            !has_long_digits(&code.replace('_', "")) && !code.match_indices('>').any(ends_type_arguments);
        // Only a parser can find the last expression, which is the result of a script without `return`.
        let javascript = without_fence(code);
        let last_statement = javascript
            .trim_end_matches([';', ' ', '\r', '\n'])
            .rsplit([';', '\n'])
            .next()
            .unwrap_or_default();
        let returns = javascript.contains("\nreturn")
            || javascript.starts_with("return")
            || last_statement.trim_start().starts_with("return");
        (is_plain && returns).then_some(Self { javascript, origins: None })
    }

    /// Reads the code as TypeScript, and removes its types.
    pub fn transpiled(code: &str) -> Result<Self, Failure> {
        let code = without_fence(code);
        let failure = |span: Option<usize>, message: &str| Failure {
            line: span.and_then(|at| {
                Some(code.get(..at.min(code.trim_end().len()))?.matches('\n').count() as u32 + 1)
            }),
            ..Failure::new(format!("SyntaxError: {message}"))
        };
        let refuse = |error: &OxcDiagnostic| {
            let primary = error.labels.iter().find(|label| label.primary()).or(error.labels.last());
            failure(primary.map(|label| label.offset() as usize), &error.message)
        };
        if let Some(at) = first_too_deep(&code) {
            return Err(failure(
                Some(at),
                &format!("brackets are nested more than {MAX_NESTING} levels deep"),
            ));
        }
        let allocator = Allocator::default();
        let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
        let parsed =
            Parser::new(&allocator, &code, SourceType::ts().with_module(true)).with_options(options).parse();
        if let Some(error) = parsed.diagnostics.errors().next() {
            return only_fenced_block(&code)
                .map_or_else(|| Err(refuse(error)), |block| Self::transpiled(&block));
        }
        let mut program = parsed.program;
        if let Some(span) = program
            .body
            .iter()
            .rfind(|it| !matches!(it, Statement::EmptyStatement(_)))
            .and_then(before_last_value)
        {
            let (before, after) = (&code[..span.start as usize], &code[span.end as usize..]);
            return Self::transpiled(&format!("{before};return {after}"));
        }
        if let Some(statement) = program.body.iter().find(|it| Statement::is_module_declaration(it)) {
            let advice = "a script has no imports or exports. Use `tools` as it is, and `return` the result.";
            return Err(failure(Some(statement.span().start as usize), advice));
        }
        let mut long = LongIntegers(&code, Vec::new());
        long.visit_program(&program);
        if !long.1.is_empty() {
            return Self::transpiled(&long.as_bigints());
        }
        let scoping = SemanticBuilder::new().with_enum_eval(true).build(&program).semantic.into_scoping();
        let transformer = Transformer::new(&allocator, Path::new("script.ts"), &TransformOptions::default());
        if let Some(error) = transformer.build_with_scoping(scoping, &mut program).diagnostics.errors().next()
        {
            return Err(refuse(error));
        }
        let options = CodegenOptions { source_map_path: Some(FILE.into()), ..CodegenOptions::default() };
        let written = Codegen::new().with_options(options).build(&program);
        let tokens = written.map.iter().flat_map(|map| map.get_tokens());
        let origins = tokens.map(|it| ((it.get_dst_line(), it.get_dst_col()), it.get_src_line())).collect();
        Ok(Self { javascript: written.code.into(), origins: Some(origins) })
    }

    /// The code as the body of a function that begins on the code's first line, so that lines keep their numbers.
    pub fn as_function(&self) -> String {
        [FUNCTION_START, &self.javascript, "\n})"].concat()
    }

    /// The model's line for the innermost frame of the script in a stack trace.
    pub fn line_in(&self, stack: &str) -> Option<u32> {
        let (line, column) = stack.lines().find_map(|frame| {
            let (_, place) = frame.trim_end_matches(')').rsplit_once([' ', '('])?;
            let (line, column) = place.strip_prefix(FILE)?.strip_prefix(':')?.split_once(':')?;
            Some((line.parse::<u32>().ok()?.checked_sub(1)?, column.parse::<u32>().ok()?))
        })?;
        let Some(origins) = &self.origins else { return Some(line + 1) };
        let column = column.saturating_sub(if line == 0 { FUNCTION_START.len() as u32 + 1 } else { 1 });
        let on_line = || origins.iter().filter(|((other, _), _)| *other == line);
        let nearest = on_line().rfind(|((_, start), _)| *start <= column).or_else(|| on_line().next());
        nearest.map(|(_, line)| line + 1)
    }
}

pub fn has_long_digits(text: &str) -> bool {
    text.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() >= LONG_DIGITS)
}

/// If a script's last statement is a value, returns the text that `return` is to replace.
fn before_last_value(last: &Statement) -> Option<Span> {
    match last {
        Statement::ExpressionStatement(value) => Some(Span::empty(value.span.start)),
        Statement::ExportDefaultDeclaration(value) => {
            Some(Span::new(value.span.start, value.declaration.span().start))
        }
        _ => None,
    }
}

/// Returns the code of a text that has prose around one fenced block, on the lines where it is.
fn only_fenced_block(text: &str) -> Option<String> {
    let lines = Vec::from_iter(text.lines());
    let fences = Vec::from_iter((0..lines.len()).filter(|&line| lines[line].trim_start().starts_with("```")));
    let &[first, last] = &fences[..] else { return None };
    let is_only_code = lines[..first].iter().chain(&lines[last + 1..]).all(|line| is_prose(line));
    is_only_code.then(|| "\n".repeat(first + 1) + &lines[first + 1..last].join("\n"))
}

/// Whether text beside a fence can be left out. Code cannot, and a fence inside a broken template string is not the script.
fn is_prose(text: &str) -> bool {
    !text.contains(['=', ';', '(', '{', '`']) && !text.split_whitespace().any(|word| word == "return")
}

fn first_too_deep(code: &str) -> Option<usize> {
    let mut depth = 0_usize;
    code.bytes().position(|byte| {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_NESTING
    })
}

/// Removes a Markdown fence around the code, and keeps the lines where they are.
fn without_fence(code: &str) -> Cow<'_, str> {
    let code = code.trim_start_matches('\u{feff}');
    let fenced = code.trim();
    let Some(mark) = ['`', '~'].into_iter().find(|&mark| fenced.chars().take(3).eq([mark; 3])) else {
        return if code.starts_with("#!") { format!("//{code}").into() } else { code.into() };
    };
    let (fence, opened) = fenced.split_at(fenced.len() - fenced.trim_start_matches(mark).len());
    // Words after the closing fence are left out, unless they are code or open another block.
    let closed = opened.strip_suffix(fence).or_else(|| {
        Some(
            opened
                .split_once(&format!("\n{fence}"))
                .filter(|(_, rest)| is_prose(rest) && !rest.contains(fence))?
                .0,
        )
    });
    let body = closed.unwrap_or(opened).trim_start_matches([' ', '\t']);
    let language = body.split_whitespace().next().filter(|word| body.starts_with(word)).unwrap_or_default();
    let is_language = ["js", "javascript", "mjs", "node", "ts", "typescript", "jsx", "tsx"]
        .iter()
        .any(|it| it.eq_ignore_ascii_case(language));
    let before = &code[..code.len() - code.trim_start().len()];
    [before, if is_language { &body[language.len()..] } else { body }].concat().into()
}

impl LongIntegers<'_> {
    fn as_bigints(&self) -> String {
        let (mut code, mut copied) = (String::new(), 0);
        for span in &self.1 {
            code.extend([&self.0[copied..span.end as usize], "n"]);
            copied = span.end as usize;
        }
        code + &self.0[copied..]
    }
}

impl Visit<'_> for LongIntegers<'_> {
    fn visit_numeric_literal(&mut self, literal: &NumericLiteral) {
        let digits = literal.span.source_text(self.0).replace('_', "");
        // A round quantity, such as 10^18 written out, is meant as a number.
        let is_long =
            digits.bytes().all(|it| it.is_ascii_digit()) && digits.trim_matches('0').len() >= LONG_DIGITS;
        if is_long && literal.value >= (1_u64 << 53) as f64 {
            self.1.push(literal.span);
        }
    }
}
