//! The demo, as a user runs it.

#[test]
fn every_scene_goes_as_promised() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_demo")).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    assert!(printed.contains("restart"), "{printed}");
}
