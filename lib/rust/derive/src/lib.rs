//! The derive of `snapbus::Value`. Use it through that crate.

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
    let idents: Vec<_> = fields.named.iter().flat_map(|one| &one.ident).collect();
    let types: Vec<_> = fields.named.iter().map(|one| &one.ty).collect();
    let mut texts = Vec::new();
    for (field, ident) in fields.named.iter().zip(&idents) {
        let name = name_on_bus(ident, &field.attrs)?;
        let of = &field.ty;
        let element = if is_of_chars(of) {
            quote!("char")
        } else {
            quote!(<#of as Value>::element())
        };
        texts.push(quote!(
            ::std::format!("{}:{}{}", #name, #element, <#of as Value>::lengths())
        ));
    }
    let places: Vec<_> = (0..idents.len()).collect();
    let last_place = idents.len() - 1;
    let (last, last_type) = (idents[last_place], types[last_place]);
    let (fixed, fixed_types) = (&idents[..last_place], &types[..last_place]);
    let fixed_places = &places[..last_place];
    Ok(quote! {
        const _: () = {
            use ::snapbus::{layout::{Field, Record}, Value};
            const SNAPBUS_RECORD: Record<{ #last_place + 1 }> = Record::of(
                [#(Field::of::<#types>(::core::mem::offset_of!(#whole, #idents))),*],
                ::core::mem::size_of::<#whole>(),
            );
            const _: usize = SNAPBUS_RECORD.size;

            unsafe impl Value for #whole {
                const SIZE: usize = SNAPBUS_RECORD.size;
                const ALIGN: usize = SNAPBUS_RECORD.align;
                const VARIES: bool = <#last_type as Value>::VARIES;
                const CAN_BE_FIELD: bool = !Self::VARIES;

                fn element() -> ::std::string::String {
                    ::std::format!("{{{}}}", [#(#texts),*].join(","))
                }

                #[inline]
                fn is_valid(bytes: &[u8]) -> bool {
                    #(<#types as Value>::is_valid(SNAPBUS_RECORD.field(#places, bytes)))&&*
                }

                fn decode(bytes: &[u8], old: ::core::option::Option<Self>) -> ::core::option::Option<Self> {
                    let old = old.map(|old| old.#last);
                    ::core::option::Option::Some(Self {
                        #(#fixed: <#fixed_types as Value>::decode(SNAPBUS_RECORD.field(#fixed_places, bytes), ::core::option::Option::None)?,)*
                        #last: <#last_type as Value>::decode(SNAPBUS_RECORD.field(#last_place, bytes), old)?,
                    })
                }

                #[inline]
                fn size(&self) -> usize {
                    Self::SIZE + Value::size(&self.#last) - <#last_type as Value>::SIZE
                }

                unsafe fn encode(&self, to: *mut u8) {
                    unsafe {
                        to.write_bytes(0, Self::SIZE);
                        #(Value::encode(&self.#idents, to.add(SNAPBUS_RECORD.offsets[#places]));)*
                    }
                }
            }
        };
    })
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
    Ok(quote! {
        unsafe impl ::snapbus::Value for #whole {
            const ALIGN: usize = ::core::mem::size_of::<#integer>();

            fn element() -> ::std::string::String {
                let all = [#(::std::format!("{}={}", #names, Self::#variants as #integer)),*];
                ::std::format!("{}({})", ::core::stringify!(#integer), all.join(","))
            }

            #[inline]
            fn is_valid(bytes: &[u8]) -> bool {
                #(bytes == (Self::#variants as #integer).to_ne_bytes())||*
            }
        }
    })
}
