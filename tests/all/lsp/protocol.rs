//! Keeping in step with the editor, and telling it what is wrong.

use serde_json::json;

use super::editor::{Editor, position, range};
use crate::support::Project;

#[test]
fn a_finding_has_its_place_and_a_quick_fix() {
    for text in [
        "sense 温度: degC\r\nlet _x = \"😀\" + \"{温度}\" + tmep\r\nlet temp = \"\"",
        "\u{feff}let _x = tmep; let temp = 1",
    ] {
        let mut editor = Editor::with(text);
        let found = editor.expect_codes("main.hill", &["unknown-name"]).remove(0);
        assert_eq!(&text[range(text, &found["range"])], "tmep");
        assert_eq!(found["message"], "nothing is called `tmep`\nhelp: did you mean `temp`?");
        let actions = editor.try_ask("codeAction", json!({ "range": found["range"] })).unwrap();
        let fixed =
            editor.edited("main.hill", &actions[0]["edit"]["changes"][editor.uri("main.hill")]);
        assert_eq!(fixed, text.replace("tmep", "temp"));
        editor.write("main.hill", &fixed).expect_codes("main.hill", &[]);
    }
}

#[test]
fn formatting_changes_only_untidy_text_that_parses() {
    let mut editor = Editor::with("let a=1\r\nlet 温度=\"😀\"");
    let edits = editor.ask("formatting");
    assert_eq!(editor.edited("main.hill", &edits), "let a = 1\r\nlet 温度 = \"😀\"\r\n");
    for text in ["let a = 1\n", "let  a = ("] {
        assert_eq!(editor.write("main.hill", text).ask("formatting"), json!([]));
    }
}

#[test]
fn edits_apply_in_order_and_count_utf16() {
    let text = "let _a = \"😀😀\" + 1\r\nlet _b = 2";
    let mut editor = Editor::with(text);
    editor.expect_codes("main.hill", &["type-mismatch"]);
    let at = text.find('1').unwrap();
    let (start, end) = (position(text, at), position(text, at + 1));
    let past = json!({ "line": 99, "character": 99 });
    let changes = json!([
        { "range": { "start": start, "end": end }, "text": "\"é\"\r" },
        { "range": { "start": past, "end": past }, "text": "\nlet spare = 3" },
    ]);
    let found = editor.change("main.hill", changes).expect_codes("main.hill", &["unused"]);
    assert_eq!(found[0]["range"]["start"], json!({ "line": 3, "character": 4 }));
}

#[test]
fn an_unsaved_change_reaches_the_files_that_use_it() {
    let project = Project::with("use \"lib/zones.hill\"\nlet _dry = zones.limit < 40%");
    project.write("lib/zones.hill", "let limit = 30%");
    let mut editor = Editor::new(project);
    // As a part of the program, `limit` is used.
    editor.write("lib/zones.hill", "let limit = 30%").expect_codes("lib/zones.hill", &[]);
    editor.write("lib/zones.hill", "let limit = 30").expect_codes("main.hill", &["unit-mismatch"]);
    let document = json!({ "uri": editor.uri("lib/zones.hill") });
    editor.notify("textDocument/didClose", json!({ "textDocument": document }));
    editor.expect_codes("main.hill", &[]);
}

#[test]
fn a_change_on_disk_is_noticed() {
    let mut editor = Editor::with("use \"zones.hill\"");
    editor.expect_codes("main.hill", &["bad-import"]);
    editor.project.write("zones.hill", "use \"main.hill\"");
    let change = json!({ "uri": editor.uri("zones.hill"), "type": 1 });
    editor.notify("workspace/didChangeWatchedFiles", json!({ "changes": [change] }));
    editor.expect_codes("main.hill", &[]);
}

#[test]
fn bad_requests_are_refused_and_the_session_ends_cleanly() {
    let mut editor = Editor::with("");
    assert_eq!(editor.request("hill/nothing", json!({})).unwrap_err().code, -32601);
    assert_eq!(editor.request("textDocument/hover", json!({})).unwrap_err().code, -32602);
    editor.notify("textDocument/didChange", json!(7));
    assert!(editor.ask("hover").is_null());
    assert!(editor.request("shutdown", json!(null)).unwrap().is_null());
    editor.notify("exit", json!(null));
    assert_eq!(editor.server.wait().unwrap().code(), Some(0));
}

#[test]
fn the_server_ends_when_the_editor_is_gone() {
    Project::new().hill(&["lsp"]).fails(1, "disconnected");
}
