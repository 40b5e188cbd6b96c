//! The `hookwell` command.

fn main() -> std::process::ExitCode {
    hookwell_cli::main()
}
