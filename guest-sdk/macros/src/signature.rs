//! Reads a `#[tool]` or `#[provider]` function, and says what is expected where it is wrong.

use syn::{
    Attribute, Error, Expr, ExprLit, FnArg, GenericArgument, Ident, ItemFn, Lit, Pat, PathArguments,
    PathSegment, Result, ReturnType, Type, parse_quote,
};

pub struct Signature {
    pub function: Ident,
    pub description: String,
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

impl Signature {
    /// Reads the signature, and removes the macro's attributes from the parameters. `role` is `tool` or `provider`.
    pub fn take_from(function: &mut ItemFn, role: &str) -> Result<Self> {
        let signature = &mut function.sig;
        if let Some(keyword) = signature.asyncness {
            let message = format!("a {role} cannot be `async`: write a plain `fn`, which may block");
            return Err(Error::new_spanned(keyword, message));
        }
        if !signature.generics.params.is_empty() {
            let message = format!("a {role} cannot be generic: its schema needs concrete types");
            return Err(Error::new_spanned(&signature.generics, message));
        }
        let description = documentation(&function.attrs);
        if description.is_empty() {
            let message =
                format!("a {role} needs a `///` doc comment: it is the description that the model reads");
            return Err(Error::new_spanned(&signature.ident, message));
        }

        let inputs =
            signature.inputs.iter_mut().map(|input| read_input(input, role)).collect::<Result<_>>()?;
        let (result, fallible) = read_result(&signature.output)?;
        Ok(Self { function: signature.ident.clone(), description, inputs, result, fallible })
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.inputs.iter().filter_map(|input| match input {
            Input::Parameter(parameter) => Some(&**parameter),
            Input::Context => None,
        })
    }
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

fn read_input(input: &mut FnArg, role: &str) -> Result<Input> {
    let FnArg::Typed(input) = input else {
        return Err(Error::new_spanned(input, format!("a {role} is a free function and takes no `self`")));
    };
    let (owned, borrowed) = match &*input.ty {
        Type::Reference(reference) if reference.mutability.is_some() => {
            let message =
                format!("a {role} cannot take `&mut`: take the value itself, or `&Context` for the context");
            return Err(Error::new_spanned(reference, message));
        }
        Type::Reference(reference) => match &*reference.elem {
            ty if is_named(ty, "Context") => return Ok(Input::Context),
            Type::Path(path) if path.path.is_ident("str") => (parse_quote!(::std::string::String), true),
            Type::Slice(syn::TypeSlice { elem, .. }) => (parse_quote!(::std::vec::Vec<#elem>), true),
            ty => (ty.clone(), true),
        },
        ty if is_named(ty, "Context") => {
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
            Err(Error::new_spanned(ty, "a schema needs a concrete type here, not `impl Trait`"))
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

/// Whether a type is written with this name. A macro cannot see through an alias.
pub fn is_named(ty: &Type, name: &str) -> bool {
    last_segment(ty).is_some_and(|segment| segment.ident == name)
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
