//! The `#[plugin]` attribute. Use it through `toolcell-sdk`, where it is documented.

mod expand;
mod marker;
mod signature;

use proc_macro::TokenStream;

#[expect(missing_docs, reason = "the re-export in toolcell-sdk carries them")]
#[proc_macro_attribute]
pub fn plugin(arguments: TokenStream, module: TokenStream) -> TokenStream {
    expand::plugin(arguments.into(), module.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
