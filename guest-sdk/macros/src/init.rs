//! Exports the function that is marked `#[init]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, ItemFn, Result, ReturnType};

const EXPECTED: &str = "`#[init]` has no options, and goes on a plain `fn` without parameters";

pub fn init(arguments: TokenStream, function: TokenStream) -> Result<TokenStream> {
    let function: ItemFn = syn::parse2(function).map_err(|error| Error::new(error.span(), EXPECTED))?;
    let signature = &function.sig;
    let is_plain = signature.asyncness.is_none() && signature.generics.params.is_empty();
    if !arguments.is_empty() || !signature.inputs.is_empty() || !is_plain {
        return Err(Error::new_spanned(signature, EXPECTED));
    }
    let name = &signature.ident;
    let call = match &signature.output {
        ReturnType::Default => quote!(self::#name(); Ok(())),
        ReturnType::Type(_, result) => quote_spanned!(result.span()=> self::#name()),
    };
    Ok(quote! {
        #function

        const _: () = {
            // A native build has this too, or the author's function would be dead code there.
            fn run() -> ::toolcell_sdk::Result<()> {
                #call
            }
            let _ = run;

            #[cfg(target_family = "wasm")]
            const _: () = {
                struct Component;
                impl ::toolcell_sdk::__private::Initializer for Component {
                    fn run() -> ::toolcell_sdk::Result<()> {
                        run()
                    }
                }
                ::toolcell_sdk::__private::initializer_bindings::export!(Component);
            };
        };
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_signature_says_what_is_expected() {
        for (arguments, item) in [
            ("", "fn f(x: u8) {}"),
            ("", "async fn f() {}"),
            ("", "fn f<T>() {}"),
            ("", "mod m {}"),
            ("once", "fn f() {}"),
        ] {
            let error = init(arguments.parse().unwrap(), item.parse().unwrap()).unwrap_err();
            assert_eq!(error.to_string(), EXPECTED, "{item}");
        }
    }
}
