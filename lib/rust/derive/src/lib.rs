//! The derive of `snapbus::Value`. Use it through that crate.
//!
//! It only parses. The code comes from that crate's macros, whose paths no user's item can shadow.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{
    Attribute, Data, DataEnum, DeriveInput, Error, Fields, FieldsNamed, Ident, Result, Type,
};

const INTEGERS: [&str; 8] = ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"];

/// For a `#[repr(C)]` struct with named fields, or an enum with a `repr` such as `u8`.
/// `#[snapbus(name = "...")]` gives a field or a variant another name on the bus.
#[proc_macro_derive(Value, attributes(snapbus))]
pub fn derive_value(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as DeriveInput);
    derive(&input)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let refuse = |why: &str| Err(Error::new_spanned(&input.ident, why));
    if !input.generics.params.is_empty() {
        return refuse("a snapbus value is not generic");
    }
    let repr = repr_of(input);
    match (&input.data, repr) {
        (Data::Struct(data), Some(repr)) if repr == "C" => match &data.fields {
            Fields::Named(fields) if !fields.named.is_empty() => record(&input.ident, fields),
            _ => refuse("a snapbus record has named fields"),
        },
        (Data::Enum(data), Some(repr)) if INTEGERS.iter().any(|name| repr == name) => {
            enumeration(&input.ident, &repr, data)
        }
        _ => refuse("a snapbus value is a #[repr(C)] struct, or an enum with a repr such as u8"),
    }
}

/// None unless there is exactly one, of one word.
fn repr_of(input: &DeriveInput) -> Option<Ident> {
    let mut all = input.attrs.iter().filter(|one| one.path().is_ident("repr"));
    let first = all.next()?.parse_args().ok()?;
    all.next().is_none().then_some(first)
}

fn name_on_bus(ident: &Ident, attributes: &[Attribute]) -> Result<String> {
    let mut name = ident.unraw().to_string();
    for attribute in attributes {
        if !attribute.path().is_ident("snapbus") {
            continue;
        }
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("name") {
                return Err(option.error("the only option is name = \"...\""));
            }
            name = option.value()?.parse::<syn::LitStr>()?.value();
            Ok(())
        })?;
    }
    // Any other text could describe a layout that the struct does not have.
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        let why = "a name on the bus has only ASCII letters, digits and '_'";
        return Err(Error::new_spanned(ident, why));
    }
    Ok(name)
}

/// `c_char` is only another name for an integer, so the trait cannot tell.
fn is_of_chars(field: &Type) -> bool {
    let last = match field {
        Type::Array(array) => return is_of_chars(&array.elem),
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    };
    last.is_some_and(|last| match &last.arguments {
        syn::PathArguments::AngleBracketed(inner) => {
            matches!(inner.args.first(), Some(syn::GenericArgument::Type(of)) if is_of_chars(of))
        }
        _ => last.ident == "c_char",
    })
}

fn record(whole: &Ident, fields: &FieldsNamed) -> Result<TokenStream> {
    let mut parts = Vec::new();
    let idents = fields.named.iter().flat_map(|one| &one.ident);
    for (field, ident) in fields.named.iter().zip(idents) {
        let name = name_on_bus(ident, &field.attrs)?;
        let of = &field.ty;
        let is_of_chars = is_of_chars(of);
        parts.push(quote!((#ident: #of, #name, #is_of_chars)));
    }
    let last = parts.pop();
    Ok(quote!(::snapbus::__record! { #whole [#(#parts)*] #last }))
}

fn enumeration(whole: &Ident, integer: &Ident, data: &DataEnum) -> Result<TokenStream> {
    let mut names = Vec::new();
    for variant in &data.variants {
        if !matches!(variant.fields, Fields::Unit) {
            let why = "a variant of a snapbus enum has no fields";
            return Err(Error::new_spanned(variant, why));
        }
        names.push(name_on_bus(&variant.ident, &variant.attrs)?);
    }
    let variants: Vec<_> = data.variants.iter().map(|one| &one.ident).collect();
    Ok(quote!(
        ::snapbus::__enumeration! { #whole #integer #((#variants, #names))* }
    ))
}
