//! The files being edited, and the programs that they are parts of.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::rc::Rc;

use crate::check::{self, Checked, Files, Mention, imported_path};
use crate::source::{FileId, SourceFile, Span};
use crate::syntax::{Cursor, TokenKind, tokens};

/// Text that stands in for files, by path.
pub type Texts = BTreeMap<String, String>;

/// The files that an editor knows, and their checked programs.
pub struct Workspace {
    disk: Box<dyn Files>,
    buffers: Texts,
    /// Each known file, and those that it imports.
    imports: BTreeMap<String, Vec<String>>,
    /// By the path of the main file.
    programs: RefCell<BTreeMap<String, Rc<Checked>>>,
}

/// One file of a checked program.
#[derive(Clone)]
pub struct View {
    pub checked: Rc<Checked>,
    pub file: FileId,
}

pub struct Location {
    pub checked: Rc<Checked>,
    pub span: Span,
}

impl View {
    fn of(checked: Rc<Checked>, path: &str) -> Option<Self> {
        let at = checked.program.sources.files().iter().position(|file| file.name == path)?;
        Some(Self { checked, file: FileId(at as u32) })
    }

    pub fn source(&self) -> &SourceFile {
        self.checked.program.sources.file(self.file)
    }

    /// The path of the program's main file.
    pub fn root(&self) -> &str {
        &self.checked.program.sources.files()[0].name
    }

    pub fn mention_at(&self, offset: usize) -> Option<&Mention> {
        self.checked.mention_at(self.file, offset as u32)
    }

    /// The names in this file, in order.
    pub fn mentions(&self) -> impl Iterator<Item = &Mention> {
        self.checked.index.iter().filter(|mention| mention.span.file == self.file)
    }

    pub fn location(&self, span: Span) -> Location {
        Location { checked: self.checked.clone(), span }
    }
}

impl Location {
    pub fn source(&self) -> &SourceFile {
        self.checked.program.sources.file(self.span.file)
    }
}

impl Workspace {
    pub fn new(disk: Box<dyn Files>) -> Self {
        let (buffers, imports, programs) = Default::default();
        Self { disk, buffers, imports, programs }
    }

    /// Says which files are on disk, any of which may have changed.
    pub fn set_files(&mut self, paths: impl IntoIterator<Item = String>) {
        let paths = paths.into_iter().chain(self.buffers.keys().cloned());
        let entry = |path: String| {
            let imports = imports_of(&path, &self.text(&path).ok()?);
            Some((path, imports))
        };
        self.imports = paths.filter_map(entry).collect();
        self.programs.get_mut().clear();
    }

    /// Gives a file's unsaved text.
    pub fn edit(&mut self, path: &str, text: &str) {
        // The checker would drop a byte-order mark, which the editor counts as a character.
        let text = text.strip_prefix('\u{feff}').map_or_else(|| text.into(), |it| format!(" {it}"));
        self.imports.insert(path.into(), imports_of(path, &text));
        self.buffers.insert(path.into(), text);
        // A program may have failed to read the file, or reach it through one that is not known.
        let importers = self.importers(path);
        self.programs.get_mut().retain(|root, checked| {
            !importers.contains(root) && View::of(checked.clone(), path).is_none()
        });
    }

    /// Forgets a file's unsaved text. [`Self::set_files`] must follow.
    pub fn close(&mut self, path: &str) {
        self.buffers.remove(path);
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.imports.keys().map(String::as_str)
    }

    pub fn text(&self, path: &str) -> io::Result<String> {
        self.buffers.get(path).map_or_else(|| self.disk.read(path), |text| Ok(text.clone()))
    }

    /// A file, as a part of the first program that has it.
    pub fn view(&self, path: &str) -> Option<View> {
        self.views(path).next()
    }

    /// A file in each program that has it, those that are open first. One that nothing imports
    /// is a program by itself.
    pub fn views(&self, path: &str) -> impl Iterator<Item = View> {
        let imported: BTreeSet<_> = self.imports.values().flatten().collect();
        let mut roots: Vec<_> =
            self.importers(path).into_iter().filter(|it| !imported.contains(it)).collect();
        roots.sort_by_key(|root| !self.buffers.contains_key(root));
        let view = move |root: &str| View::of(self.program(root)?, path);
        let mut views = roots.into_iter().filter_map(move |root| view(&root));
        views.next().or_else(|| view(path)).into_iter().chain(views)
    }

    /// The programs of the open files.
    pub fn open_programs(&self) -> Vec<Rc<Checked>> {
        let views = self.buffers.keys().filter_map(|path| self.view(path));
        let by_root: BTreeMap<_, _> = views.map(|it| (it.root().to_owned(), it.checked)).collect();
        by_root.into_values().collect()
    }

    /// Checks a program as it would be after some `edits`.
    pub(super) fn check(&self, root: &str, edits: &Texts) -> Option<Checked> {
        let files = Edited { workspace: self, edits };
        Some(check::check(root, &files.read(root).ok()?, &files))
    }

    /// The file as it would be if the line at the `cursor` were typed to its end.
    pub(super) fn finished(&self, view: &View, cursor: &Cursor) -> Option<View> {
        let path = &view.source().name;
        let checked = self.check(view.root(), &Texts::from([(path.clone(), cursor.finished())]))?;
        View::of(Rc::new(checked), path)
    }

    fn program(&self, root: &str) -> Option<Rc<Checked>> {
        if !self.programs.borrow().contains_key(root) {
            let checked = Rc::new(self.check(root, &Texts::new())?);
            self.programs.borrow_mut().insert(root.into(), checked);
        }
        self.programs.borrow().get(root).cloned()
    }

    /// The file, and all that import it, directly or not.
    fn importers(&self, path: &str) -> BTreeSet<String> {
        let mut users = BTreeMap::<&str, Vec<&str>>::new();
        for (user, used) in &self.imports {
            used.iter().for_each(|used| users.entry(used).or_default().push(user));
        }
        let (mut found, mut pending) = (BTreeSet::new(), vec![path]);
        while let Some(path) = pending.pop() {
            found.insert(path.to_owned());
            pending.extend(users.remove(path).unwrap_or_default());
        }
        found
    }
}

struct Edited<'a> {
    workspace: &'a Workspace,
    edits: &'a Texts,
}

impl Files for Edited<'_> {
    fn read(&self, path: &str) -> io::Result<String> {
        self.edits.get(path).map_or_else(|| self.workspace.text(path), |text| Ok(text.clone()))
    }

    fn plugins(&self) -> Vec<String> {
        self.workspace.disk.plugins()
    }
}

/// The files that a text imports. It is not parsed, so there may be too many.
fn imports_of(path: &str, text: &str) -> Vec<String> {
    let import = |(at, word): (usize, &str)| {
        let rest = Some(text[at + word.len()..].trim_start()).filter(|it| it.starts_with('"'))?;
        let quoted = tokens(rest).next().filter(|token| token.kind == TokenKind::String)?;
        Some(imported_path(path, rest[quoted.range()].trim_matches('"')))
    };
    text.match_indices("use").filter_map(import).collect()
}
