//! Writes the tables of operations and providers, and the component's exports.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Item, ItemMod, LitBool, LitStr, Result, Token, Visibility, bracketed, parse_quote};

use crate::marker::{Provider, Tool};
use crate::signature::{Input, Signature};

const REQUESTS: [&str; 6] = ["calls", "hosts", "dirs", "databases", "env", "secrets"];

pub fn plugin(arguments: TokenStream, module: TokenStream) -> Result<TokenStream> {
    let (requests, keyvalue) = requests(arguments)?;
    let expected = "`#[plugin]` goes on a module with a body: `#[plugin] mod name { ... }`";
    let mut module: ItemMod = syn::parse2(module).map_err(|error| match error.to_string() {
        message if message.contains("expected `mod`") => Error::new(error.span(), expected),
        _ => error,
    })?;
    let Some((_, items)) = &mut module.content else { return Err(Error::new_spanned(module, expected)) };

    let mut tools = Vec::<Tool>::new();
    let mut providers = Vec::<Provider>::new();
    for item in items.iter_mut() {
        let Item::Fn(function) = item else { continue };
        if let Some(tool) = Tool::take_from(function)? {
            if tools.iter().any(|earlier| earlier.name == tool.name) {
                return Err(Error::new_spanned(
                    &function.sig.ident,
                    format!("two tools are named `{}`", tool.name),
                ));
            }
            tools.push(tool);
        } else if let Some(provider) = Provider::take_from(function)? {
            if providers.iter().any(|earlier| earlier.name == provider.name) {
                let message = format!("two providers are named `{}`", provider.name);
                return Err(Error::new_spanned(&function.sig.ident, message));
            }
            providers.push(provider);
        } else {
            continue;
        }
        // Widening the visibility lets tests beside the module call the function.
        if matches!(function.vis, Visibility::Inherited) {
            function.vis = parse_quote!(pub(super));
            function.attrs.push(parse_quote!(#[allow(private_interfaces)]));
        }
    }
    if tools.is_empty() && providers.is_empty() {
        let message = "a plugin needs at least one function marked `#[tool]` or `#[provider]`";
        return Err(Error::new_spanned(&module.ident, message));
    }

    let export_providers = (!providers.is_empty())
        .then(|| quote!(::toolcell_sdk::__private::provider_bindings::export!(Component);));
    let operations = tools.iter().map(operation);
    let providers = providers.iter().map(provider);
    items.push(Item::Verbatim(quote! {
        #[allow(unused_imports)]
        use super::*;

        /// This plugin's operations and providers.
        #[allow(dead_code)]
        pub static PLUGIN: ::toolcell_sdk::Plugin = ::toolcell_sdk::Plugin {
            operations: &[#(#operations),*],
            providers: &[#(#providers),*],
            requests: &[#(#requests),*],
            keyvalue: #keyvalue,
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
            #export_providers
        };
    }));
    Ok(quote!(#module))
}

fn requests(arguments: TokenStream) -> Result<(Vec<TokenStream>, bool)> {
    let mut requests = Vec::new();
    let mut keyvalue = false;
    let parser = syn::meta::parser(|option| {
        if option.path.is_ident("keyvalue") {
            keyvalue = !option.input.peek(Token![=]) || option.value()?.parse::<LitBool>()?.value;
            return Ok(());
        }
        let Some(kind) = REQUESTS.iter().find(|kind| option.path.is_ident(kind)) else {
            return Err(option.error(
                "expected `calls`, `hosts`, `dirs`, `databases`, `env` or `secrets`, \
                as in `calls = [\"a__b\"]`, or `keyvalue`",
            ));
        };
        let (value, list);
        value = option.value()?;
        bracketed!(list in value);
        let names = Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?;
        requests.push(quote!((#kind, &[#names])));
        Ok(())
    });
    parser.parse2(arguments)?;
    Ok((requests, keyvalue))
}

fn operation(Tool { signature, name, hints }: &Tool) -> TokenStream {
    let Signature { description, result, .. } = signature;
    let sdk = quote!(::toolcell_sdk::__private);
    let (arguments, run) = call(signature, quote!(deny_unknown_fields), quote!(#sdk::reply::<#result>));
    quote! {{
        #arguments
        #sdk::Operation {
            name: #name,
            description: #description,
            hints: &[#(#hints),*],
            parameters: #sdk::parameter_schema::<ToolArguments>,
            result: #sdk::result_schema::<#result>,
            run: #run,
        }
    }}
}

fn provider(Provider { signature, name, global, binary, texts }: &Provider) -> TokenStream {
    let description = &signature.description;
    let sdk = quote!(::toolcell_sdk::__private);
    // A host may send one request to all providers, so unknown members are no error.
    let (arguments, run) = call(signature, quote!(), quote!(#sdk::provided));
    let texts = texts.iter().map(|(key, text)| quote!((#key, #text)));
    quote! {{
        #arguments
        #sdk::Provider {
            name: #name,
            description: #description,
            global: #global,
            binary: #binary,
            texts: &[#(#texts),*],
            parameters: #sdk::parameter_schema::<ToolArguments>,
            run: #run,
        }
    }}
}

/// Generates the struct `ToolArguments`, and a closure that parses it, calls the function and passes the result to
/// `reply`.
fn call(signature: &Signature, serde_options: TokenStream, reply: TokenStream) -> (TokenStream, TokenStream) {
    let Signature { function, result, .. } = signature;
    // These identifiers are hygienic, so that they shadow no function or parameter of the author's.
    let [context, json, parsed] =
        ["context", "json", "parsed"].map(|name| syn::Ident::new(name, Span::mixed_site()));

    let mut fields = Vec::new();
    let mut checks = Vec::new();
    let mut passed = Vec::new();
    for input in &signature.inputs {
        let Input::Parameter(parameter) = input else {
            passed.push(quote!(#context));
            continue;
        };
        let name = &parameter.name;
        let ty = &parameter.owned;
        let attributes = &parameter.attributes;
        let borrow = parameter.borrowed.then(|| quote!(&));
        fields.push(quote!(#(#attributes)* #name: #ty));
        if attributes.iter().all(|attribute| attribute.path().is_ident("doc")) {
            checks.push(quote_spanned!(ty.span()=> ::toolcell_sdk::__private::check_parameter::<#ty>();));
        }
        passed.push(quote!(#borrow #parsed.#name));
    }
    let unwrap = signature.fallible.then(|| quote_spanned!(result.span()=> ?));

    let arguments = quote! {
        const _: fn() = || { #(#checks)* };

        #[derive(::toolcell_sdk::serde::Deserialize, ::toolcell_sdk::JsonSchema)]
        #[serde(crate = "::toolcell_sdk::serde", #serde_options)]
        #[schemars(crate = "::toolcell_sdk::schemars")]
        struct ToolArguments { #(#fields),* }
    };
    let run = quote! {
        |#context, #json| {
            let #parsed: ToolArguments = ::toolcell_sdk::__private::parse(#json)?;
            #reply(self::#function(#(#passed),*) #unwrap)
        }
    };
    (arguments, run)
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
    fn providers_are_exported_only_if_there_are_any() {
        for (marker, exported) in [("tool", false), ("provider", true)] {
            let module = format!("mod m {{ #[doc = \"F.\"] #[{marker}] fn f() -> String {{}} }}");
            let code = plugin(quote!(keyvalue = true), module.parse().unwrap()).unwrap().to_string();
            assert_eq!(code.contains("provider_bindings"), exported);
            assert!(code.contains("keyvalue : true"));
        }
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
            ("#[provider] fn f() -> u8 {}", "returns `String` or `Result<String>`"),
            ("#[provider] async fn f() -> String {}", "a provider cannot be `async`"),
            ("#[provider(globl)] fn f() -> String {}", "expected `global`"),
            ("#[provider(global)] fn f(x: u8) -> String {}", "make `x` an `Option`"),
            ("#[provider(uri = \"a://{y}\")] fn f(x: &str) -> String {}", "no parameter `y`"),
            ("#[provider(uri = \"a://{x\")] fn f(x: &str) -> String {}", "lacks its `}`"),
            ("#[provider] #[tool] fn f() -> String {}", "not both"),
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
