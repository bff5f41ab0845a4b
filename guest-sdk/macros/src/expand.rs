//! Writes the table of operations and the component's exports.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Item, ItemMod, LitStr, Result, Token, Visibility, bracketed, parse_quote};

use crate::signature::{Input, Tool};

const REQUESTS: [&str; 5] = ["calls", "hosts", "dirs", "env", "secrets"];

pub fn plugin(arguments: TokenStream, module: TokenStream) -> Result<TokenStream> {
    let requests = requests(arguments)?;
    let expected = "`#[plugin]` goes on a module with a body: `#[plugin] mod name { ... }`";
    let mut module: ItemMod = syn::parse2(module).map_err(|error| match error.to_string() {
        message if message.contains("expected `mod`") => Error::new(error.span(), expected),
        _ => error,
    })?;
    let Some((_, items)) = &mut module.content else { return Err(Error::new_spanned(module, expected)) };

    let mut tools: Vec<Tool> = Vec::new();
    for item in items.iter_mut() {
        let Item::Fn(function) = item else { continue };
        let Some(tool) = Tool::take_from(function)? else { continue };
        if tools.iter().any(|earlier| earlier.name == tool.name) {
            return Err(Error::new_spanned(&tool.function, format!("two tools are named `{}`", tool.name)));
        }
        // Tests beside the module can then call it.
        if matches!(function.vis, Visibility::Inherited) {
            function.vis = parse_quote!(pub(super));
            function.attrs.push(parse_quote!(#[allow(private_interfaces)]));
        }
        tools.push(tool);
    }
    if tools.is_empty() {
        return Err(Error::new_spanned(
            &module.ident,
            "a plugin needs at least one function marked `#[tool]`",
        ));
    }

    let operations = tools.iter().map(operation);
    items.push(Item::Verbatim(quote! {
        #[allow(unused_imports)]
        use super::*;

        /// This plugin's operations.
        #[allow(dead_code)]
        pub static PLUGIN: ::toolcell_sdk::Plugin = ::toolcell_sdk::Plugin {
            operations: &[#(#operations),*],
            requests: &[#(#requests),*],
        };

        #[cfg(target_family = "wasm")]
        const _: () = {
            struct Component;
            impl ::toolcell_sdk::__private::Exported for Component {
                fn plugin() -> &'static ::toolcell_sdk::Plugin {
                    &PLUGIN
                }
            }
            ::toolcell_sdk::__private::bindings::export!(Component);
        };
    }));
    Ok(quote!(#module))
}

fn requests(arguments: TokenStream) -> Result<Vec<TokenStream>> {
    let mut requests = Vec::new();
    let parser = syn::meta::parser(|option| {
        let Some(kind) = REQUESTS.iter().find(|kind| option.path.is_ident(kind)) else {
            return Err(option
                .error("expected `calls`, `hosts`, `dirs`, `env` or `secrets`, as in `calls = [\"a__b\"]`"));
        };
        let (value, list);
        value = option.value()?;
        bracketed!(list in value);
        let names = Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?;
        requests.push(quote!((#kind, &[#names])));
        Ok(())
    });
    parser.parse2(arguments)?;
    Ok(requests)
}

fn operation(tool: &Tool) -> TokenStream {
    let Tool { function, name, description, hints, result, .. } = tool;
    let sdk = quote!(::toolcell_sdk::__private);
    // Hygienic, so that no function or parameter of the author's is shadowed.
    let [context, json, parsed] =
        ["context", "json", "parsed"].map(|name| syn::Ident::new(name, Span::mixed_site()));

    let (mut fields, mut checks, mut passed) = (Vec::new(), Vec::new(), Vec::new());
    for input in &tool.inputs {
        let Input::Parameter(parameter) = input else {
            passed.push(quote!(#context));
            continue;
        };
        let (name, ty, attributes) = (&parameter.name, &parameter.owned, &parameter.attributes);
        let borrow = parameter.borrowed.then(|| quote!(&));
        fields.push(quote!(#(#attributes)* #name: #ty));
        if attributes.iter().all(|attribute| attribute.path().is_ident("doc")) {
            checks.push(quote_spanned!(ty.span()=> ::toolcell_sdk::__private::check_parameter::<#ty>();));
        }
        passed.push(quote!(#borrow #parsed.#name));
    }
    let unwrap = tool.fallible.then(|| quote_spanned!(result.span()=> ?));

    quote! {{
        const _: fn() = || { #(#checks)* };

        #[derive(::toolcell_sdk::serde::Deserialize, ::toolcell_sdk::JsonSchema)]
        #[serde(crate = "::toolcell_sdk::serde", deny_unknown_fields)]
        #[schemars(crate = "::toolcell_sdk::schemars")]
        struct ToolArguments { #(#fields),* }

        #sdk::Operation {
            name: #name,
            description: #description,
            hints: &[#(#hints),*],
            parameters: #sdk::parameter_schema::<ToolArguments>,
            result: #sdk::result_schema::<#result>,
            run: |#context, #json| {
                let #parsed: ToolArguments = #sdk::parse(#json)?;
                #sdk::reply::<#result>(self::#function(#(#passed),*) #unwrap)
            },
        }
    }}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(arguments: &str, module: &str, expected: &str) {
        let error = plugin(arguments.parse().unwrap(), module.parse().unwrap()).unwrap_err().to_string();
        assert!(error.contains(expected), "{module}: {error:?} lacks {expected:?}");
    }

    #[test]
    fn a_wrong_signature_says_what_is_expected() {
        for (function, expected) in [
            ("#[tool] async fn f() {}", "write a plain `fn`"),
            ("#[tool] fn f<T>(x: T) {}", "cannot be generic"),
            ("#[tool] fn f(&self) {}", "takes no `self`"),
            ("#[tool] fn f(x: &mut String) {}", "cannot take `&mut`"),
            ("#[tool] fn f(context: Context) {}", "`&Context`"),
            ("#[tool] fn f((a, b): (u8, u8)) {}", "needs a plain name"),
            ("#[tool] fn f(x: impl ToString) {}", "not `impl Trait`"),
            ("#[tool] fn f(x: Option<&str>) {}", "expected an owned type"),
            ("#[tool] fn f(x: &str) -> Result<&str> {}", "expected an owned type"),
            ("#[tool(readonly)] fn f() {}", "expected `read_only`"),
            ("#[tool(read_only, destructive)] fn f() {}", "cannot be both"),
            ("#[tool(name = \"a b\")] fn f() {}", "only ASCII letters"),
            ("#[tool] fn f() {} #[doc = \"G.\"] #[tool(name = \"f\")] fn g() {}", "two tools are named `f`"),
            ("fn f() {}", "at least one function marked"),
        ] {
            check("", &format!("mod m {{ #[doc = \"F.\"] {function} }}"), expected);
        }
        check("", "mod m { #[tool] fn f() {} }", "needs a `///` doc comment");
        check("", "fn f() {}", "goes on a module");
        check("", "mod m;", "goes on a module");
        check("call = []", "mod m {}", "expected `calls`");
    }
}
