//! `#[derive(Element)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Meta, Result, Token, parse_quote};

pub fn derive(mut input: DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let refuse = |why| Err(Error::new(name.span(), why));
    let Data::Struct(data) = &input.data else {
        return refuse("only a struct can be an `Element`: a message may hold bytes that are no variant");
    };
    if !has_fixed_layout(&input)? {
        return refuse("an `Element` needs `#[repr(C)]`, so that all ranks lay it out alike");
    }
    if data.fields.is_empty() {
        return refuse("an `Element` needs at least one field");
    }
    let members = data.fields.iter().zip(data.fields.members()).map(|(field, member)| {
        let field = &field.ty;
        let offset = quote!(::core::mem::offset_of!(Self, #member));
        quote_spanned!(field.span()=> ::tutti_mpi::buffer::Member::of::<#field>(#offset))
    });
    for parameter in input.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::tutti_mpi::Element));
    }
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters ::tutti_mpi::Element for #name #arguments #bounds {
            const LAYOUT: ::tutti_mpi::buffer::Layout =
                ::tutti_mpi::buffer::Layout::of_struct::<Self>(&[#(#members),*]);
        }
        #[automatically_derived]
        unsafe impl #parameters ::tutti_mpi::buffer::Contiguous for #name #arguments #bounds {
            type Item = Self;

            #[inline(always)]
            fn items(&self) -> &[Self] {
                ::core::slice::from_ref(self)
            }
        }
        #[automatically_derived]
        unsafe impl #parameters ::tutti_mpi::buffer::ContiguousMut for #name #arguments #bounds {
            #[inline(always)]
            fn items_mut(&mut self) -> &mut [Self] {
                ::core::slice::from_mut(self)
            }
        }
    })
}

fn has_fixed_layout(input: &DeriveInput) -> Result<bool> {
    let mut hints = Vec::new();
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        hints.extend(attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?);
    }
    Ok(hints.iter().any(|hint| hint.path().is_ident("C") || hint.path().is_ident("transparent")))
}
