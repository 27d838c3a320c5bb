//! The library's modules as `syn` reads them, and a resolver for the paths in them.
//!
//! Items under `#[cfg(test)]` are left out. Every feature counts as on.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree, Visibility};

/// The segments of a path. A module's path starts below `crate`.
pub type Segments = Vec<String>;

pub struct Library {
    pub modules: BTreeMap<Segments, Module>,
}

pub struct Module {
    /// Its file, under `src/`.
    pub file: String,
    /// Its items, without its child modules.
    pub items: Vec<Item>,
    /// The names of the child modules that `cargo doc` shows.
    pub documented_children: Vec<String>,
    pub mentions: Mentions,
    /// The words in its item macros, which may define items of those names.
    macro_words: Vec<String>,
}

/// What a path leads to.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub module: Segments,
    /// `None` for the module itself.
    pub item: Option<String>,
}

/// One leaf of a `use` declaration.
pub struct Import {
    /// The name that it binds, or `*`.
    pub name: String,
    pub path: Segments,
    pub is_reexport: bool,
    pub is_documented: bool,
}

/// The imports and the other paths in a piece of code.
#[derive(Default)]
pub struct Mentions {
    pub imports: Vec<Import>,
    pub paths: Vec<Segments>,
}

impl Library {
    pub fn read() -> Self {
        let mut library = Self { modules: BTreeMap::new() };
        library.add_file(Vec::new(), "lib.rs".into());
        library
    }

    fn add_file(&mut self, path: Segments, file: String) {
        let text = fs::read_to_string(in_src(&file)).expect(&file);
        let items = syn::parse_file(&text).expect(&file).items;
        self.add_module(path, file, items);
    }

    fn add_module(&mut self, path: Segments, file: String, all: Vec<Item>) {
        let (mut items, mut documented_children) = (Vec::new(), Vec::new());
        for item in all.into_iter().filter(|item| !has(header(item).attrs, "cfg", "test")) {
            let Item::Mod(child) = item else {
                items.push(item);
                continue;
            };
            if is_documented(&child.vis, &child.attrs) {
                documented_children.push(child.ident.to_string());
            }
            let path = [&path[..], &[child.ident.to_string()]].concat();
            let flat = format!("{}.rs", path.join("/"));
            match child.content {
                Some((_, items)) => self.add_module(path, file.clone(), items),
                None if in_src(&flat).exists() => self.add_file(path, flat),
                None => self.add_file(path.clone(), format!("{}/mod.rs", path.join("/"))),
            }
        }
        let (mut mentions, mut macros) = (Mentions::default(), Mentions::default());
        for item in &items {
            mentions.visit_item(item);
            if let Item::Macro(call @ syn::ItemMacro { ident: None, .. }) = item {
                macros.visit_macro(&call.mac);
            }
        }
        let macro_words = macros.paths.into_iter().filter(|it| it.len() == 1).flatten();
        let macro_words = macro_words.filter(|it| it.starts_with(char::is_uppercase)).collect();
        let module = Module { file, items, documented_children, mentions, macro_words };
        self.modules.insert(path, module);
    }

    /// Follows a path, through imports and re-exports, to the first item on it or else to the
    /// module at its end. `None` if it leads out of the library, or to a local name.
    pub fn resolve(&self, from: &[String], path: &[String]) -> Option<Target> {
        self.follow(from, path, false, 0)
    }

    fn follow(&self, from: &[String], path: &[String], goes_on: bool, depth: u8) -> Option<Target> {
        let mut module = from.to_vec();
        for (index, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => module.clear(),
                "self" => {}
                "super" => drop(module.pop()),
                _ => match self.look_up(&module, name, goes_on || index + 1 < path.len(), depth)? {
                    Target { module: next, item: None } => module = next,
                    item => return Some(item),
                },
            }
        }
        Some(Target { module, item: None })
    }

    /// A module and a function may share a name. If the path `goes_on`, the module is meant.
    fn look_up(&self, path: &[String], name: &str, goes_on: bool, depth: u8) -> Option<Target> {
        // Globs may import each other.
        let depth = Some(depth + 1).filter(|depth| *depth < 10)?;
        let (module, child) = (&self.modules[path], [path, &[name.into()]].concat());
        let child =
            self.modules.contains_key(&child).then_some(Target { module: child, item: None });
        let own = || Target { module: path.into(), item: Some(name.into()) };
        let imports = &module.mentions.imports;
        let may_be_a_type = !goes_on || name.starts_with(char::is_uppercase);
        let globbed = |glob: &Import| {
            let from = self.follow(path, &glob.path, true, depth).filter(|it| it.item.is_none())?;
            self.look_up(&from.module, name, goes_on, depth)
        };
        if goes_on && child.is_some() {
            child
        } else if may_be_a_type && module.item(name).is_some() {
            Some(own())
        } else if let Some(import) = imports.iter().find(|it| it.name == name) {
            self.follow(path, &import.path, goes_on, depth)
        } else if module.macro_words.iter().any(|word| word == name) {
            Some(own())
        } else {
            child.or_else(|| imports.iter().filter(|it| it.name == "*").find_map(globbed))
        }
    }
}

impl Module {
    pub fn item(&self, name: &str) -> Option<&Item> {
        self.items.iter().find(|item| header(item).name.is_some_and(|it| it == name))
    }
}

impl Target {
    pub fn name(&self) -> String {
        Vec::from_iter(self.module.iter().chain(&self.item).cloned()).join("::")
    }
}

impl Mentions {
    fn add_imports(&mut self, item: &syn::ItemUse, tree: &UseTree, mut path: Segments) {
        let name = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_imports(item, &step.tree, path);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|it| self.add_imports(item, it, path.clone()));
            }
            UseTree::Glob(_) => "*".into(),
            UseTree::Name(leaf) => {
                path.push(leaf.ident.to_string());
                path.iter().rfind(|it| *it != "self").unwrap().clone()
            }
            UseTree::Rename(leaf) => {
                path.push(leaf.ident.to_string());
                leaf.rename.to_string()
            }
        };
        let is_reexport = !matches!(item.vis, Visibility::Inherited);
        let is_documented = is_documented(&item.vis, &item.attrs);
        self.imports.push(Import { name, path, is_reexport, is_documented });
    }
}

impl Visit<'_> for Mentions {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_imports(item, &item.tree, Vec::new());
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(segments(path));
        visit::visit_path(self, path);
    }

    /// A macro's arguments need not parse, so this takes all that looks like a path.
    fn visit_macro(&mut self, call: &syn::Macro) {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r#"'\\?"'|"(?s:\\.|[^"])*"|\. [[:word:]]+|([[:word:]]+(?: ?:: [[:word:]]+)*)"#,
            )
            .unwrap()
        });
        self.visit_path(&call.path);
        let text = call.tokens.to_string();
        for path in TOKEN.captures_iter(&text).filter_map(|found| found.get(1)) {
            self.paths.push(path.as_str().split("::").map(|it| it.trim().into()).collect());
        }
    }

    fn visit_attribute(&mut self, _: &Attribute) {}

    fn visit_visibility(&mut self, _: &Visibility) {}
}

/// What most kinds of item have in common.
pub struct Header<'a> {
    pub name: Option<&'a syn::Ident>,
    pub attrs: &'a [Attribute],
    pub is_documented: bool,
}

pub fn header(item: &Item) -> Header<'_> {
    let (name, vis, attrs) = match item {
        Item::Const(it) => (Some(&it.ident), Some(&it.vis), &it.attrs[..]),
        Item::Enum(it) => (Some(&it.ident), Some(&it.vis), &it.attrs[..]),
        Item::Fn(it) => (Some(&it.sig.ident), Some(&it.vis), &it.attrs[..]),
        Item::Impl(it) => (None, None, &it.attrs[..]),
        Item::Macro(it) => (it.ident.as_ref(), None, &it.attrs[..]),
        Item::Mod(it) => (None, None, &it.attrs[..]),
        Item::Static(it) => (Some(&it.ident), Some(&it.vis), &it.attrs[..]),
        Item::Struct(it) => (Some(&it.ident), Some(&it.vis), &it.attrs[..]),
        Item::Trait(it) => (Some(&it.ident), Some(&it.vis), &it.attrs[..]),
        Item::Type(it) => (Some(&it.ident), Some(&it.vis), &it.attrs[..]),
        Item::Use(it) => (None, None, &it.attrs[..]),
        _ => (None, None, &[][..]),
    };
    Header { name, attrs, is_documented: vis.is_some_and(|vis| is_documented(vis, attrs)) }
}

pub fn segments(path: &syn::Path) -> Segments {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

pub fn is_documented(vis: &Visibility, attrs: &[Attribute]) -> bool {
    matches!(vis, Visibility::Public(_)) && !is_hidden(attrs)
}

pub fn is_hidden(attrs: &[Attribute]) -> bool {
    has(attrs, "doc", "hidden")
}

/// Whether one of the attributes is `#[name(argument)]`.
fn has(attrs: &[Attribute], name: &str, argument: &str) -> bool {
    let mut lists = attrs.iter().filter_map(|attr| attr.meta.require_list().ok());
    lists.any(|list| list.path.is_ident(name) && list.tokens.to_string() == argument)
}

fn in_src(file: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(file)
}
