//! The attributes `#[plugin]` and `#[init]`. Use them through `toolcell-sdk`, where they are documented.

mod expand;
mod init;
mod marker;
mod signature;

use proc_macro::TokenStream;

#[expect(missing_docs, reason = "the re-export in toolcell-sdk carries them")]
#[proc_macro_attribute]
pub fn plugin(arguments: TokenStream, module: TokenStream) -> TokenStream {
    expand::plugin(arguments.into(), module.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[expect(missing_docs, reason = "the re-export in toolcell-sdk carries them")]
#[proc_macro_attribute]
pub fn init(arguments: TokenStream, function: TokenStream) -> TokenStream {
    init::init(arguments.into(), function.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
