//! `--watch`: reloads when a file of the program is saved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::driver::Handle;
use super::reload::Reloader;
use crate::host::{self, Severity};
use crate::source::Sources;
use crate::stdlib;

/// Saving takes an editor several steps, and this much quiet marks the end of them.
const DEBOUNCE: Duration = Duration::from_millis(200);

pub async fn watch(handle: Handle, reloader: Rc<Reloader>) {
    if let Err(why) = keep_watching(&handle, &reloader).await {
        let text = format!("cannot watch the program's files: {why}");
        handle.send(host::Event::Note(Severity::Fault, &text));
    }
}

async fn keep_watching(handle: &Handle, reloader: &Reloader) -> notify::Result<()> {
    let Some(mut seen) = handle.with(|driver| driver.host().engine().program().sources.clone())
    else {
        return Ok(());
    };
    let touched = Arc::new(Notify::new());
    loop {
        let watched = paths(&seen);
        let _watcher = watcher(watched.clone(), touched.clone())?;
        // The first look is for a save that came before the watcher.
        while paths(&seen) == watched {
            while timeout(DEBOUNCE, touched.notified()).await.is_ok() {}
            let _ = reloader
                .reload_if(false, |loaded| {
                    let sources = match loaded {
                        Ok(build) => &build.compiled.program.sources,
                        Err(rejected) => &rejected.sources,
                    };
                    match sources.files().first() {
                        // It cannot be read, which is worth saying.
                        None => true,
                        // Half saved: it is a valid program, and would turn every output off.
                        Some(main) if main.text.is_empty() => false,
                        Some(_) => std::mem::replace(&mut seen, sources.clone()) != *sources,
                    }
                })
                .await;
            if paths(&seen) == watched {
                touched.notified().await;
            }
        }
    }
}

/// The program's own files, and what they link to.
fn paths(sources: &Sources) -> BTreeSet<PathBuf> {
    let names = sources.files().iter().map(|file| &file.name);
    let own = names.filter(|name| !name.starts_with(stdlib::PREFIX)).map(Path::new);
    own.flat_map(|path| [std::path::absolute(path), path.canonicalize()]).flatten().collect()
}

/// Watches folders, because many editors save by renaming a new file over the old.
fn watcher(files: BTreeSet<PathBuf>, touched: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    let folders: BTreeSet<_> =
        files.iter().filter_map(|file| file.parent()).map(Path::to_owned).collect();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        // Any other program there may be an import that was missing.
        let matters = |path: &PathBuf| {
            files.contains(path) || path.extension().is_some_and(|extension| extension == "hill")
        };
        if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(matters)) {
            touched.notify_one();
        }
    })?;
    for folder in folders.iter().filter(|folder| folder.is_dir()) {
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
    }
    Ok(watcher)
}
