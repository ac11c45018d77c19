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
/// `#[snapbus(name = "...")]` gives a field or a variant another name on the bus, and a struct a name
/// there. `#[snapbus(bytes)]` makes a field's `Vec<u8>` the type `bytes`.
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
            Fields::Named(fields) if !fields.named.is_empty() => record(input, fields),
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

struct Options {
    name: String,
    is_bytes: bool,
}

/// `marks` are those that the name may have beside letters and digits.
fn options(ident: &Ident, name: String, marks: &str, attributes: &[Attribute]) -> Result<Options> {
    let mut found = Options {
        name,
        is_bytes: false,
    };
    for attribute in attributes {
        if !attribute.path().is_ident("snapbus") {
            continue;
        }
        attribute.parse_nested_meta(|option| {
            if option.path.is_ident("bytes") {
                found.is_bytes = true;
            } else if option.path.is_ident("name") {
                found.name = option.value()?.parse::<syn::LitStr>()?.value();
            } else {
                return Err(option.error("the options are name = \"...\" and bytes"));
            }
            Ok(())
        })?;
    }
    // Any other text could describe a layout that the struct does not have.
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || marks.contains(c);
    if !found.name.chars().all(is_allowed) {
        let why = format!("this name on the bus has only ASCII letters, digits and '{marks}'");
        return Err(Error::new_spanned(ident, why));
    }
    Ok(found)
}

fn member_options(ident: &Ident, attributes: &[Attribute]) -> Result<Options> {
    options(ident, ident.unraw().to_string(), "_", attributes)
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

fn record(input: &DeriveInput, fields: &FieldsNamed) -> Result<TokenStream> {
    let whole = &input.ident;
    let whole_name = options(whole, String::new(), "_/.", &input.attrs)?.name;
    let mut parts = Vec::new();
    let idents = fields.named.iter().flat_map(|one| &one.ident);
    for (field, ident) in fields.named.iter().zip(idents) {
        let Options { name, is_bytes } = member_options(ident, &field.attrs)?;
        let of = &field.ty;
        let spelling = match (is_bytes, is_of_chars(of)) {
            (true, _) => quote!(Bytes),
            (_, true) => quote!(Chars),
            _ => quote!(Plain),
        };
        parts.push(quote!((#ident: #of, #name, #spelling)));
    }
    let last = parts.pop();
    Ok(quote!(
        ::snapbus::__record! { #whole #whole_name [#(#parts)*] #last }
    ))
}

fn enumeration(whole: &Ident, integer: &Ident, data: &DataEnum) -> Result<TokenStream> {
    let mut names = Vec::new();
    for variant in &data.variants {
        if !matches!(variant.fields, Fields::Unit) {
            let why = "a variant of a snapbus enum has no fields";
            return Err(Error::new_spanned(variant, why));
        }
        names.push(member_options(&variant.ident, &variant.attrs)?.name);
    }
    let variants: Vec<_> = data.variants.iter().map(|one| &one.ident).collect();
    Ok(quote!(
        ::snapbus::__enumeration! { #whole #integer #((#variants, #names))* }
    ))
}
