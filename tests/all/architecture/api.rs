//! The API that `cargo doc` shows is complete in itself, and can grow.

use std::collections::BTreeSet;

use syn::visit::Visit;
use syn::{ImplItem, Item, TraitItem};

use super::source::{Library, Mentions, Target, header, is_documented, is_hidden};
use super::{assert_none, impl_blocks};

#[test]
fn shows_no_hidden_type() {
    let library = Library::read();
    let api = documented(&library);
    let mut offenders = BTreeSet::new();
    let mut check = |place: String, module: &[String], mentions: Mentions| {
        let types = mentions
            .paths
            .iter()
            .filter(|path| path.last().is_some_and(|name| name.starts_with(char::is_uppercase)));
        let targets = types.filter_map(|path| library.resolve(module, path));
        for hidden in targets.filter(|target| !api.contains(target)) {
            offenders.insert(format!("{place} shows {}", hidden.name()));
        }
    };
    for target in &api {
        if let Some(item) = definition(&library, target) {
            check(target.name(), &target.module, shown_in_item(item));
        }
    }
    for (ty, module, block) in impl_blocks(&library) {
        // rustdoc leaves out the implementations of traits that involve a hidden type.
        if api.contains(&ty) && block.trait_.is_none() && !is_hidden(&block.attrs) {
            for (name, mentions) in block.items.iter().filter_map(shown_in_member) {
                check(format!("{}::{name}", ty.name()), module, mentions);
            }
        }
    }
    assert_none("Document these types, or hide what shows them", offenders);
}

#[test]
fn has_only_non_exhaustive_enums() {
    let library = Library::read();
    let offenders = documented(&library).into_iter().filter(|target| {
        let Some(Item::Enum(item)) = definition(&library, target) else { return false };
        !item.attrs.iter().any(|attr| attr.path().is_ident("non_exhaustive"))
    });
    assert_none("These need `#[non_exhaustive]`", offenders.map(|target| target.name()));
}

/// The modules and items that `cargo doc` has a page for.
fn documented(library: &Library) -> BTreeSet<Target> {
    let (mut found, mut queue) = (BTreeSet::new(), vec![Target { module: vec![], item: None }]);
    while let Some(target) = queue.pop() {
        let is_hidden = definition(library, &target).is_some_and(|it| is_hidden(header(it).attrs));
        if is_hidden || !found.insert(target.clone()) || target.item.is_some() {
            continue;
        }
        let (path, module) = (&target.module, &library.modules[&target.module]);
        for name in &module.documented_children {
            queue.extend(library.resolve(path, &[name.clone(), "self".into()]));
        }
        for item in module.items.iter().map(header).filter(|item| item.is_documented) {
            queue.push(Target { module: path.clone(), item: item.name.map(ToString::to_string) });
        }
        let reexports = module.mentions.imports.iter().filter(|it| it.is_documented);
        queue.extend(reexports.filter_map(|import| library.resolve(path, &import.path)));
    }
    for name in ["Engine", "Runtime", "Plugin", "SenseId"] {
        assert!(found.iter().any(|it| it.item.as_deref() == Some(name)), "{name} was not found");
    }
    found
}

/// `None` for a module, and for an item that a macro defines.
fn definition<'a>(library: &'a Library, target: &Target) -> Option<&'a Item> {
    library.modules[&target.module].item(target.item.as_ref()?)
}

fn shown_in_item(item: &Item) -> Mentions {
    let mut shown = Mentions::default();
    match item {
        Item::Const(item) => shown.visit_type(&item.ty),
        Item::Static(item) => shown.visit_type(&item.ty),
        Item::Type(item) => shown.visit_type(&item.ty),
        Item::Fn(item) => shown.visit_signature(&item.sig),
        Item::Struct(item) => {
            let fields = item.fields.iter().filter(|it| is_documented(&it.vis, &it.attrs));
            fields.for_each(|field| shown.visit_type(&field.ty));
        }
        Item::Enum(item) => {
            let variants = item.variants.iter().filter(|it| !is_hidden(&it.attrs));
            let fields = variants.flat_map(|it| &it.fields).filter(|it| !is_hidden(&it.attrs));
            fields.for_each(|field| shown.visit_type(&field.ty));
        }
        Item::Trait(item) => {
            item.supertraits.iter().for_each(|bound| shown.visit_type_param_bound(bound));
            for member in &item.items {
                match member {
                    TraitItem::Fn(method) if is_hidden(&method.attrs) => {}
                    TraitItem::Fn(method) => shown.visit_signature(&method.sig),
                    other => shown.visit_trait_item(other),
                }
            }
        }
        _ => {}
    }
    shown
}

/// The name of a documented member of an `impl` block, and what it shows.
fn shown_in_member(member: &ImplItem) -> Option<(String, Mentions)> {
    let mut shown = Mentions::default();
    let name = match member {
        ImplItem::Fn(it) if is_documented(&it.vis, &it.attrs) => {
            shown.visit_signature(&it.sig);
            it.sig.ident.to_string()
        }
        ImplItem::Const(it) if is_documented(&it.vis, &it.attrs) => {
            shown.visit_type(&it.ty);
            it.ident.to_string()
        }
        ImplItem::Macro(it) if !is_hidden(&it.attrs) => {
            shown.visit_macro(&it.mac);
            format!("{}!", it.mac.path.segments.last()?.ident)
        }
        _ => return None,
    };
    Some((name, shown))
}
