//! Reads a `#[tool]` function, and says what is expected where it is wrong.

use syn::ext::IdentExt;
use syn::{
    Attribute, Error, Expr, ExprLit, FnArg, GenericArgument, Ident, ItemFn, Lit, LitStr, Meta, Pat,
    PathArguments, PathSegment, Result, ReturnType, Type, parse_quote,
};

const HINTS: [&str; 3] = ["read_only", "destructive", "idempotent"];

pub struct Tool {
    pub function: Ident,
    pub name: String,
    pub description: String,
    pub hints: Vec<String>,
    pub inputs: Vec<Input>,
    /// What a successful call returns.
    pub result: Type,
    pub fallible: bool,
}

pub enum Input {
    Context,
    Parameter(Box<Parameter>),
}

pub struct Parameter {
    pub name: Ident,
    /// The type that is parsed, which is `String` for a `&str`.
    pub owned: Type,
    pub borrowed: bool,
    pub attributes: Vec<Attribute>,
}

impl Tool {
    /// Takes the attributes that are meant for the macro out of `function`. `None` if it is no tool.
    pub fn take_from(function: &mut ItemFn) -> Result<Option<Self>> {
        let Some(marker) = function.attrs.iter().position(|attribute| attribute.path().is_ident("tool"))
        else {
            return Ok(None);
        };
        let marker = function.attrs.remove(marker);
        let signature = &mut function.sig;
        let (name, hints) = read_marker(&marker, &signature.ident)?;

        if let Some(keyword) = signature.asyncness {
            return Err(Error::new_spanned(
                keyword,
                "a tool cannot be `async`: write a plain `fn`, which may block",
            ));
        }
        if !signature.generics.params.is_empty() {
            let message = "a tool cannot be generic: its schema needs concrete types";
            return Err(Error::new_spanned(&signature.generics, message));
        }
        let description = documentation(&function.attrs);
        if description.is_empty() {
            let message = "a tool needs a `///` doc comment: it is the description that the model reads";
            return Err(Error::new_spanned(&signature.ident, message));
        }

        let inputs = signature.inputs.iter_mut().map(read_input).collect::<Result<_>>()?;
        let (result, fallible) = read_result(&signature.output)?;
        Ok(Some(Self {
            function: signature.ident.clone(),
            name,
            description,
            hints,
            inputs,
            result,
            fallible,
        }))
    }
}

fn read_marker(marker: &Attribute, function: &Ident) -> Result<(String, Vec<String>)> {
    let (mut name, mut hints) = (function.unraw().to_string(), Vec::new());
    if !matches!(marker.meta, Meta::Path(_)) {
        marker.parse_nested_meta(|option| {
            match option.path.get_ident().map(Ident::to_string) {
                Some(key) if key == "name" => name = option.value()?.parse::<LitStr>()?.value(),
                Some(key) if HINTS.contains(&key.as_str()) => hints.push(key),
                _ => {
                    return Err(
                        option.error("expected `read_only`, `destructive`, `idempotent` or `name = \"...\"`")
                    );
                }
            }
            Ok(())
        })?;
    }
    if ["read_only", "destructive"].iter().all(|hint| hints.iter().any(|given| given == hint)) {
        return Err(Error::new_spanned(marker, "a tool cannot be both `read_only` and `destructive`"));
    }
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
        return Err(Error::new_spanned(
            marker,
            "a tool's name may have only ASCII letters, digits, `_` and `-`",
        ));
    }
    Ok((name, hints))
}

fn documentation(attributes: &[Attribute]) -> String {
    let comments =
        attributes.iter().filter(|attribute| attribute.path().is_ident("doc")).filter_map(|attribute| {
            match &attribute.meta.require_name_value().ok()?.value {
                Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
                _ => None,
            }
        });
    let lines: Vec<_> = comments.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned()).collect();
    lines.join("\n").trim().to_owned()
}

fn read_input(input: &mut FnArg) -> Result<Input> {
    let FnArg::Typed(input) = input else {
        return Err(Error::new_spanned(input, "a tool is a free function and takes no `self`"));
    };
    let is_context = |ty: &Type| last_segment(ty).is_some_and(|segment| segment.ident == "Context");
    let (owned, borrowed) = match &*input.ty {
        Type::Reference(reference) if reference.mutability.is_some() => {
            let message = "a tool cannot take `&mut`: take the value itself, or `&Context` for the context";
            return Err(Error::new_spanned(reference, message));
        }
        Type::Reference(reference) => match &*reference.elem {
            ty if is_context(ty) => return Ok(Input::Context),
            Type::Path(path) if path.path.is_ident("str") => (parse_quote!(::std::string::String), true),
            Type::Slice(syn::TypeSlice { elem, .. }) => (parse_quote!(::std::vec::Vec<#elem>), true),
            ty => (ty.clone(), true),
        },
        ty if is_context(ty) => {
            return Err(Error::new_spanned(ty, "take the context by reference: `&Context`"));
        }
        ty => (ty.clone(), false),
    };
    check_concrete(&owned, false)?;
    let Pat::Ident(pattern) = &*input.pat else {
        let message = "a parameter needs a plain name, which becomes its key in the arguments";
        return Err(Error::new_spanned(&input.pat, message));
    };
    let is_for_field =
        |attribute: &Attribute| ["doc", "serde", "schemars"].iter().any(|it| attribute.path().is_ident(it));
    let (attributes, kept) = input.attrs.drain(..).partition(is_for_field);
    input.attrs = kept;
    Ok(Input::Parameter(Box::new(Parameter { name: pattern.ident.clone(), owned, borrowed, attributes })))
}

fn read_result(output: &ReturnType) -> Result<(Type, bool)> {
    let ReturnType::Type(_, ty) = output else { return Ok((parse_quote!(()), false)) };
    let success =
        last_segment(ty).filter(|segment| segment.ident == "Result").and_then(|it| type_arguments(it).next());
    let result = success.unwrap_or(ty);
    check_concrete(result, true)?;
    Ok((result.clone(), success.is_some()))
}

fn check_concrete(ty: &Type, allow_static: bool) -> Result<()> {
    match ty {
        Type::ImplTrait(_) => {
            Err(Error::new_spanned(ty, "a tool's schema needs a concrete type here, not `impl Trait`"))
        }
        Type::Reference(reference) if allow_static && reference.lifetime.is_some() => Ok(()),
        Type::Reference(_) => {
            Err(Error::new_spanned(ty, "expected an owned type here, such as `String` for `&str`"))
        }
        _ => last_segment(ty)
            .into_iter()
            .flat_map(type_arguments)
            .try_for_each(|ty| check_concrete(ty, allow_static)),
    }
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match ty {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

fn type_arguments(segment: &PathSegment) -> impl Iterator<Item = &Type> {
    let arguments = match &segment.arguments {
        PathArguments::AngleBracketed(angled) => Some(&angled.args),
        _ => None,
    };
    arguments.into_iter().flatten().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}
