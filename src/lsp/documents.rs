//! Keeps up with what the editor has open.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use lsp_server::Notification;
use lsp_types::Range;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{paths, position};
use crate::check::Files;
use crate::ide::Workspace;
use crate::source::SourceFile;
use crate::stdlib;

pub struct Documents {
    pub workspace: Workspace,
    /// By path.
    pub open: BTreeMap<String, Document>,
    /// Whether the editor takes symbols as a tree.
    pub nests_symbols: bool,
    folders: Vec<String>,
    cache: Option<PathBuf>,
}

pub struct Document {
    /// As the editor spells it.
    uri: String,
    pub text: String,
    pub version: Option<i64>,
}

#[derive(Deserialize)]
struct Change {
    range: Option<Range>,
    text: String,
}

fn folder_paths(folders: &Json) -> impl Iterator<Item = String> {
    folders.as_array().into_iter().flatten().filter_map(|it| it["uri"].as_str()).map(paths::path)
}

impl Documents {
    /// `params` are those of `initialize`.
    pub fn new(disk: Box<dyn Files>, params: &Json, cache: Option<PathBuf>) -> Self {
        let mut folders: Vec<_> = folder_paths(&params["workspaceFolders"]).collect();
        folders.extend(params["rootUri"].as_str().filter(|_| folders.is_empty()).map(paths::path));
        let symbols = &params["capabilities"]["textDocument"]["documentSymbol"];
        let nests_symbols = symbols["hierarchicalDocumentSymbolSupport"] == true;
        Self {
            workspace: Workspace::new(disk),
            open: BTreeMap::new(),
            nests_symbols,
            folders,
            cache,
        }
    }

    /// Takes in a notification, and says whether any program may have changed.
    pub fn notice(&mut self, Notification { method, params }: Notification) -> bool {
        let document = &params["textDocument"];
        let uri = document["uri"].as_str().unwrap_or_default();
        let (path, version) = (paths::path(uri), document["version"].as_i64());
        match &*method {
            "textDocument/didChange" => {
                let Some(open) = self.open.get_mut(&path) else { return false };
                for change in
                    Vec::<Change>::deserialize(&params["contentChanges"]).unwrap_or_default()
                {
                    let offset = |position| position::offset(&open.text, position);
                    let (a, b) = change
                        .range
                        .map_or((0, open.text.len()), |it| (offset(it.start), offset(it.end)));
                    open.text.replace_range(a.min(b)..a.max(b), &change.text);
                }
                open.version = version;
                self.workspace.edit(&path, &open.text);
                return true;
            }
            "textDocument/didOpen" => {
                let Some(text) = document["text"].as_str() else { return false };
                self.workspace.edit(&path, text);
                self.open.insert(path, Document { uri: uri.into(), text: text.into(), version });
            }
            "textDocument/didClose" => {
                self.workspace.close(&path);
                self.open.remove(&path);
            }
            "workspace/didChangeWorkspaceFolders" => {
                let removed: Vec<_> = folder_paths(&params["event"]["removed"]).collect();
                self.folders.retain(|folder| !removed.contains(folder));
                self.folders.extend(folder_paths(&params["event"]["added"]));
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => {}
            _ => return false,
        }
        self.read_disk();
        true
    }

    /// Reads the list of files again, since not every editor says when they change.
    pub fn read_disk(&mut self) {
        let neighbours = self.open.keys().flat_map(|path| paths::neighbours(path));
        let files: BTreeSet<_> = neighbours.chain(paths::hill_files(&self.folders)).collect();
        self.workspace.set_files(files);
    }

    pub fn uri(&self, path: &str) -> String {
        self.open.get(path).map_or_else(|| paths::uri(path), |open| open.uri.clone())
    }

    /// The URI of a file, or `None` for a built-in one that there is nowhere to copy.
    pub fn uri_of(&self, file: &SourceFile) -> Option<String> {
        match file.name.starts_with(stdlib::PREFIX) {
            true => Some(self.uri(&paths::copy_of(file, self.cache.as_ref()?)?)),
            false => Some(self.uri(&file.name)),
        }
    }
}
