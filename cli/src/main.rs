//! The `grapline` executable.

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    #[cfg(target_os = "linux")]
    grapline_plugin_host::serve_if_asked();
    grapline_cli::main()
}
