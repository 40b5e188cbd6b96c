//! The reference of the gateway's file, from the source of its serde types.
//!
//! The types are private, and a JSON schema of them would lose the order of their fields.

use std::{collections::HashMap, fs};

use syn::{
    Attribute, Expr, ExprLit, GenericArgument, Item, ItemStruct, Lit, Meta, PathArguments, Type,
};

use crate::{
    markdown::{anchor, table},
    repository,
};

pub(crate) fn reference() -> String {
    let mut writer = Writer { structs: &structs(), headings: HashMap::new() };
    writer.section("File", "The top level", "")
}

fn structs() -> HashMap<String, ItemStruct> {
    let mut structs = HashMap::new();
    for entry in repository().join("crates/hookwell-gateway/src/config").read_dir().unwrap() {
        let source = fs::read_to_string(entry.unwrap().path()).unwrap();
        for item in syn::parse_file(&source).unwrap().items {
            if let Item::Struct(item) = item {
                structs.insert(item.ident.to_string(), item);
            }
        }
    }
    structs
}

struct Writer<'a> {
    structs: &'a HashMap<String, ItemStruct>,
    /// The heading of each struct that has a section so far.
    headings: HashMap<String, String>,
}

/// The rows of one table of the file, and the sections of the tables within it.
#[derive(Default)]
struct Section {
    rows: Vec<[String; 3]>,
    inner: String,
}

impl Writer<'_> {
    /// `path` is what precedes the struct's keys in the file.
    fn section(&mut self, name: &str, heading: &str, path: &str) -> String {
        let mut section = Section::default();
        self.add_fields(name, path, "", &mut section);
        let keys = table(["Key", "Default", "Meaning"], &section.rows);
        let text = format!("## {heading}\n\n{keys}{}", doc(&self.structs[name].attrs));
        format!("{}\n\n{}", text.trim_end(), section.inner)
    }

    /// A table with a doc comment of its own gets a section, and any other is listed as dotted keys.
    fn add_fields(&mut self, name: &str, path: &str, prefix: &str, section: &mut Section) {
        let structs = self.structs;
        assert_keys_are_fields(&structs[name].attrs);
        for field in &structs[name].fields {
            assert_keys_are_fields(&field.attrs);
            let types = type_names(&field.ty);
            let inner = types.last().filter(|name| name.ends_with("Table"));
            let mut key = format!("{prefix}{}", field.ident.as_ref().unwrap());
            if inner.is_some() && types[0] == "Named" {
                key += ".NAME";
            }
            let label = match inner {
                Some(inner) if doc(&structs[inner].attrs).is_empty() => {
                    self.add_fields(inner, path, &format!("{key}."), section);
                    continue;
                }
                Some(inner) => {
                    if !self.headings.contains_key(inner) {
                        let heading = format!("`[{path}{key}]`");
                        section.inner += &self.section(inner, &heading, &format!("{path}{key}."));
                        self.headings.insert(inner.clone(), heading);
                    }
                    format!("[`{key}`](#{})", anchor(&self.headings[inner]))
                }
                None => format!("`{key}`"),
            };
            let doc = doc(&field.attrs);
            assert!(!doc.is_empty(), "`{key}` of {name} needs a doc comment");
            let (meaning, default) = doc.split_once("\n\nDefault: ").unwrap_or((&doc, ""));
            match section.rows.iter_mut().find(|row| row[1] == default && row[2] == meaning) {
                Some([labels, ..]) => *labels += &format!(", {label}"),
                None => section.rows.push([label, default.into(), meaning.into()]),
            }
        }
    }
}

fn doc(attributes: &[Attribute]) -> String {
    let mut lines = Vec::new();
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("doc")) {
        if let Meta::NameValue(pair) = &attribute.meta
            && let Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) = &pair.value
        {
            lines.push(line.value().strip_prefix(' ').unwrap_or_default().to_owned());
        }
    }
    lines.join("\n")
}

fn assert_keys_are_fields(attributes: &[Attribute]) {
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("serde")) {
        let options = attribute.meta.require_list().unwrap().tokens.to_string();
        let changes_keys =
            ["rename", "alias", "flatten", "skip"].iter().any(|word| options.contains(word));
        assert!(!changes_keys, "the reference can't yet follow #[serde({options})]");
    }
}

/// For `Option<Vec<Text>>`, those three names.
fn type_names(of: &Type) -> Vec<String> {
    let Type::Path(path) = of else { return Vec::new() };
    let last = path.path.segments.last().unwrap();
    let mut names = vec![last.ident.to_string()];
    if let PathArguments::AngleBracketed(generics) = &last.arguments
        && let Some(GenericArgument::Type(inner)) = generics.args.first()
    {
        names.extend(type_names(inner));
    }
    names
}
