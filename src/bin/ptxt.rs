//! The `ptxt` command, which is [`ptxt::cli`].

fn main() -> std::process::ExitCode {
    ptxt::cli::run(std::env::args_os()).into()
}
