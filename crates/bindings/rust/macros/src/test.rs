//! `#[test(ranks = N)]`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::Parser;
use syn::{Error, Expr, ItemFn, Result, parse_quote};

pub fn expand(options: TokenStream, mut function: ItemFn) -> Result<TokenStream> {
    let (mut ranks, mut timeout): (Option<Expr>, Expr) = (None, parse_quote!(60));
    let mut is_fault_tolerant: Expr = parse_quote!(false);
    let parser = syn::meta::parser(|option| {
        match option.path.require_ident()?.to_string().as_str() {
            "ranks" => ranks = Some(option.value()?.parse()?),
            "timeout" => timeout = option.value()?.parse()?,
            "fault_tolerant" => is_fault_tolerant = option.value()?.parse()?,
            _ => return Err(option.error("expected `ranks`, `timeout` or `fault_tolerant`")),
        }
        Ok(())
    });
    parser.parse2(options)?;
    let ranks =
        ranks.ok_or_else(|| Error::new(Span::call_site(), "say how many ranks, as in `ranks = 4`"))?;
    let (attributes, name) = (std::mem::take(&mut function.attrs), &function.sig.ident);
    let body = match function.sig.inputs.is_empty() {
        true => quote!(#name),
        false => quote!(|| ::tutti_mpi::testing::in_world(#name)),
    };
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#attributes)*
        fn #name() {
            #function
            let path = ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name));
            ::tutti_mpi::testing::launch(path, #ranks, #timeout, #is_fault_tolerant, #body)
        }
    })
}
