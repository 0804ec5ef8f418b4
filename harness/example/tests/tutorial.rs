//! The tutorial shows this crate as it is.

#[test]
fn the_tutorial_has_the_code_that_is_tested() {
    let tutorial = include_str!("../../../docs/adapters.md");
    for code in [include_str!("../src/lib.rs"), include_str!("mvcheck.rs")] {
        assert!(tutorial.contains(code), "docs/adapters.md lacks this:\n{code}");
    }
}
