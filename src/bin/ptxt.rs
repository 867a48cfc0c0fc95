//! The `ptxt` command, which is [`ptxt::cli`].

fn main() -> std::process::ExitCode {
    ptxt::cli::Tool::new().main()
}
