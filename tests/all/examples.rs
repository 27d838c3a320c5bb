//! Every program that we show or ship must check, and pass its own tests.

use std::fs;

use crate::support::{Project, files};

#[test]
fn snippets_in_the_docs() {
    let project = Project::new();
    let mut count = 0;
    for page in [files("README.md", "md"), files("docs", "md")].concat() {
        let name = page.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap().display();
        let text = fs::read_to_string(&page).unwrap();
        let mut lines = text.lines().zip(1..);
        while let Some((_, number)) = lines.find(|(line, _)| line.trim() == "```hill") {
            let snippet = lines.by_ref().map(|(line, _)| line).take_while(|l| l.trim() != "```");
            // The blank lines make its line numbers those of the page.
            let program = "\n".repeat(number) + &snippet.collect::<Vec<_>>().join("\n");
            project.write(&format!("{name}-{number}.hill"), program);
            count += 1;
        }
    }
    assert!(count > 0);
    project.hill(&["test"]).succeeds();
}

#[test]
fn the_examples_and_the_standard_library() {
    let mut programs = ["lang-examples", "stdlib"].map(|it| files(it, "hill")).concat();
    // This one needs a command of its own, and is tested with the plugins.
    programs.retain(|path| !path.ends_with("rust-plugin/main.hill"));
    let mut args = vec!["test"];
    args.extend(programs.iter().map(|path| path.to_str().unwrap()));
    assert!(!programs.is_empty());
    Project::new().hill(&args).succeeds();
}
