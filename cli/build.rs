//! Exports the functions that plugins call from the executable.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol=TF_*");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
