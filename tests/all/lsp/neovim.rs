//! A real editor drives the server.

use std::fs;

use crate::support::{Project, Ran, tool};

#[test]
#[ignore = "needs neovim"]
fn neovim_fixes_hovers_completes_renames_and_formats() {
    let project =
        Project::with("use \"zones.hill\"\nlet _dry   = \"😀 é\" == \"\" or zones.soyl < 30%\n");
    project.write("zones.hill", "/// In the north bed.\nsense soil: %\n");
    project.write("session.lua", include_str!("session.lua"));
    let mut nvim = tool("nvim");
    nvim.args(["--headless", "--clean", "-n", "main.hill", "-c", "luafile session.lua"]);
    nvim.current_dir(project.path("")).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    Ran::of(nvim.env("HOME", project.path("")).env("HILL", env!("CARGO_BIN_EXE_hill"))).succeeds();

    let read = |name| fs::read_to_string(project.path(name)).unwrap();
    assert!(read("main.hill").ends_with("let _dry = \"😀 é\" == \"\" or zones.damp < 30%\n"));
    assert_eq!(read("zones.hill"), "/// In the north bed.\nsense damp: %\n");
}
